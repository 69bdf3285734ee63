"""Attention maps, as a figure and as a page to explore."""
