"""Images from an exported model: which ones, how they are drawn, and the files that they go to."""
