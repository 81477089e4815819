"""Pretrained feature networks, for scores and for critics."""
