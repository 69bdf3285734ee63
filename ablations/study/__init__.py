"""The study file, its rows and the ids of their runs."""
