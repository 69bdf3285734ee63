# A study of your own program. It runs once for each variant and seed, in a
# private copy of this file's folder.
#   ablate check FILE   try the baseline once, and show the scores that it gives
#   ablate run FILE     run what is missing and print the table

# {seed} is the run's seed, and {folder} a folder of its own. There is no shell.
command: COMMAND
# How args.* are appended: flags (--lr 0.1), equals (--lr=0.1), hydra (lr=0.1)
# or python (--bias=False).
arguments: STYLE
RESEED    # for a Python program whose seed is fixed in its source

# They are read from metrics.json, Hugging Face's all_results.json or
# Lightning's metrics.csv, or else from lines such as `val loss 0.3`.
metrics: {METRICS}
# scores: results/*.json                       # for any other file
# patterns: {val_loss: 'Loss is ([\d.]+)'}     # for any other wording

base:          # the baseline, which the variants change
BASE

variants:
VARIANTS
#  my idea: {code.revision: my-branch}    # runs in an export of that git commit

# vary:        # a variant for each value, one change at a time
#   args.lr: [1e-4, 1e-2]

# Every variant gets 3 seeds, and one whose verdict is still inconclusive gets
# 5, then 8. The test allows for that, so the error rate stays at 5%. A single
# number, such as 3, gives a fixed count.
seeds: 3..8

# The largest difference that does not matter to you: a number, or a percentage
# of the baseline. "Equivalent" means that the difference is shown to be
# smaller. Choose it before you run.
# margin: {val_loss: 1%}

# timeout: 2h                 # for each run
# sources: [configs/*.json]   # further files whose change repeats the runs
