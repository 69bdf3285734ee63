"""From a study file to its rows."""
