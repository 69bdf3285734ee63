# A study of any program: variants change its arguments.
command: python spirals.py --seed {seed} --out {folder}
metrics: {val_loss: min, val_accuracy: max}
base:
  args.width: 16
variants:
  narrow: {args.width: {times: 1/4}}
  no activation: {args.linear: true}
seeds: 5
