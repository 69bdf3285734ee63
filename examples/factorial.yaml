# Do the gains of three modern parts add up? Every combination trains, so each effect has 16 runs.
task: language_model
scale: quick
parts:
  rotary: {model.positions: rotary}
  SwiGLU: {model.feed_forward: swiglu, model.d_ff: {times: 2/3}}
  QK-norm: {model.qk_norm: true}
design: factorial
seeds: 2
