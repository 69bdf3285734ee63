description: Generated text, built in. A run takes seconds.
base:
  tokenizer: {vocab_size: 400}
  model: {context: 64, layers: 2, d_model: 32, d_ff: 96, heads: 8, norm: pre, dropout: 0.0}
  train: {steps: 200, batch_tokens: 512, warmup: 40, lr_scale: 0.5, schedule: linear, label_smoothing: 0}
