"""Any program, run once for each row and seed."""
