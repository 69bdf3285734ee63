"""Any program, run once for each variant and seed."""
