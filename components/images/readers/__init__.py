"""One small reader per kind of file. `kinds` picks one by content."""
