"""Character tokens, wordpieces and encoder windows."""
