description: Multi30k. A run takes about 4 minutes of one core.
beside_the_paper: This preset shows what learns fast. --scale converged has the paper's epochs.
base:
  data: {hub: bentrevett/multi30k, languages: en-de}
  tokenizer: {vocab_size: 3000}
  model: {layers: 3, d_model: 96, d_ff: 256, heads: 8, norm: pre, dropout: 0.1, max_positions: 128}
  train: {steps: 1800, batch_tokens: 1024, warmup: 600, lr_scale: 1.2, schedule: linear}
