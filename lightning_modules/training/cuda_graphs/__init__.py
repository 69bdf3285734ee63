"""A training's steps as CUDA graphs. A `Learner` knows of them only as its `replay`."""
