"""One small reader for each kind of file. `signatures` tells the kinds apart, and `records` picks the reader."""
