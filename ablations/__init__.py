"""Learn whether a change to a model really matters."""
