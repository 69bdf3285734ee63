description: From 2017 to today. Which of eight later parts earn their place?
task: language_model
parts:
  rotary: {model.positions: rotary}
  RMSNorm: {model.norm_type: rms}
  SwiGLU: {model.feed_forward: swiglu}
  QK-norm: {model.qk_norm: true}
  grouped queries: {model.kv_heads: {times: 1/4}}
  bias removal: {model.bias: false}
  AdamW decay: {train.optimizer: adamw, train.weight_decay: 0.1}
  Muon: {train.optimizer: muon}
design: [add-one, leave-one-out]
match: {parameters: model.d_ff}
tune:
  trials: 3
  space: {train.lr_scale: [1, 2, 4]}
margin: {bits_per_byte: 0.01}
notes:
  - >-
    The baseline has the parts of 2017, but with the norm before each sublayer. In 'all', Muon takes
    the layers' matrices and AdamW the rest, both with decay; 'without AdamW decay' is Muon with
    none. FLOPs leave out Muon's own products.
