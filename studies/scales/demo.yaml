description: A generated language pair, built in. A run takes seconds.
beside_the_paper: This preset shows what learns fast. --scale converged has the paper's epochs.
base:
  data: {languages: en-de, max_length: 100}  # for a corpus given by --data
  tokenizer: {vocab_size: 500}
  model: {layers: 3, d_model: 32, d_ff: 64, heads: 8, norm: pre, dropout: 0.0, max_positions: 64}
  train: {steps: 250, batch_tokens: 384, warmup: 80, lr_scale: 0.75, schedule: linear}
