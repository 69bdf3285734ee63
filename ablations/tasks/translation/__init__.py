"""Our translator."""
