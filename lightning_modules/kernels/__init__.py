"""Fused kernels for a CPU, and in `gpu` for a card. Tests compare each with a plain twin."""
