"""A decoder-only stack of the translator's layers, on packed text."""
