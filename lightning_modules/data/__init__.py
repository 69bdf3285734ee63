"""From files or the Hub to batches of tokens."""
