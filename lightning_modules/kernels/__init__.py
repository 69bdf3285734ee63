"""Fused kernels for a CPU, and in `gpu` for a GPU. Tests compare each with a plain twin."""
