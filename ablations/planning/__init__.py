"""From variants to runs: ids, tuning, and what the runs measured."""
