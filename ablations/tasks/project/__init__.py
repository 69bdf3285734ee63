"""The folder of a user's script or function: its source files, and each run's own view of it."""
