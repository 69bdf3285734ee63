"""From rows to runs: ids, tuning, and what the runs measured."""
