# Does the last commit beat the one before it? Each variant runs in an export of its commit.
# In a repository of your own, name two branches: main and my-branch, say.
command: python spirals.py --seed {seed} --out {folder}
metrics: {val_loss: min}
base:
  code.revision: HEAD~1
variants:
  last commit: {code.revision: HEAD}
seeds: 5
