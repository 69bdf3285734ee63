"""The reserved ids of every vocabulary. Search may produce `END` and all ids above it."""

PAD, UNKNOWN, START, END = range(4)
