# A study of your own program. It runs once for each row and seed, in this file's folder.
#   ablate run FILE     run what is missing and print the table

# {seed} is the run's seed, and {folder} a folder of its own. No shell is involved.
command: COMMAND
arguments: STYLE    # how args.* are appended: flags (--lr 0.1), equals (--lr=0.1), hydra (lr=0.1)

# The program prints `val_loss: 0.3`, or writes {"val_loss": 0.3} to {folder}/metrics.json.
metrics: {METRIC}
# patterns: {val_loss: 'Validation loss ([\d.]+)'}    # for any other wording

base:          # for every row
BASE

variants:      # named rows
VARIANTS
#  my idea: {code.revision: my-branch}    # runs in an export of that git commit

# vary:        # a row per value, one change at a time
#   args.lr: [1e-4, 1e-2]

# Every variant gets 3 seeds, and one whose verdict is still inconclusive gets 5, then 8. The test
# allows for that, so the error rate stays at 5%. A single number, such as 3, gives a fixed count.
seeds: 3..8

# The largest difference that does not matter to you: a number, or a percentage of the baseline.
# "Equivalent" means that the difference is shown to be smaller. Choose it before you run.
# margin: {val_loss: 1%}

# timeout: 2h                 # for each run
# sources: [configs/*.json]   # further files whose change should repeat the runs
