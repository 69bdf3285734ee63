command: python robustness.py --seed {seed} --out {folder}
metrics: {accuracy: max}
benchmarks: [clean, noisy, shifted]
variants:
  add noise: {args.augment: noisy}
  add shifts: {args.augment: shifted}
