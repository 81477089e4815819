"""One TFX declaration and thin executor per step."""
