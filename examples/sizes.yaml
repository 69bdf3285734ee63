# Does the gain from rotary positions last as the model grows?
task: language_model
scale: quick
variants:
  rotary: {model.positions: rotary}
across:
  width 32: {model.d_model: 32, model.d_ff: 128}
  width 64: {model.d_model: 64, model.d_ff: 256}
  width 96: {model.d_model: 96, model.d_ff: 384}
average: true
seeds: 3
