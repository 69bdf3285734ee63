"""From a study file to its variants."""
