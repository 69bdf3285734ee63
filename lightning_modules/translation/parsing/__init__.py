"""Constituency parsing as translation into bracket sequences (paper §6.3)."""
