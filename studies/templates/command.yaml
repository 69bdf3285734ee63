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

seeds: 3       # seeds 1 to 3; a verdict needs at least two

# timeout: 2h                 # for each run
# sources: [configs/*.json]   # further files whose change should repeat the runs
