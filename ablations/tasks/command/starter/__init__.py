"""A first study for a command, from what its source shows. The program is not run."""
