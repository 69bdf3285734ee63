"""A folder that goes on the PYTHONPATH of a program with `reseed: true`."""
