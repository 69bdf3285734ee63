"""Run folders, which are the truth."""
