"""Encoder-decoder architectures and their parts."""
