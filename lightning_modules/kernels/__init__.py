"""Fused CPU kernels. Each has a plain twin, which the GPU uses and the tests compare with."""
