"""Results that other tools made, read for `ablate compare`."""
