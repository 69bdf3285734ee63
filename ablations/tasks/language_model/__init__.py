"""Our decoder-only language model."""
