"""Scores a model, applies the gate and renders the report. It knows neither TFX nor the root."""
