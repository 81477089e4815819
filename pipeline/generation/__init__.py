"""Images from an exported model: which ones, how they are drawn, and the files and formats that they go to."""
