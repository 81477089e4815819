"""Feature networks, metrics, the gate and the report. No TFX."""
