# A plug-in in each place of a language model.
task: language_model
scale: demo
variants:
  tanh for a norm: {model.norm_type: ./blocks.py:DynamicTanh, model.options.slope: 1.0}
  Mish: {model.feed_forward: ./blocks.py:Mish}
  pooling: {model.self_attention: ./blocks.py:Pooling}
  gated attention: {model.self_attention: ./blocks.py:GatedAttention}
  Signum: {train.optimizer: ./blocks.py:Signum, model.options.momentum: 0.95, train.lr: 0.003}
