description: Multi30k. A run takes 60 to 90 seconds of one core.
beside_the_paper: This preset shows what learns fast. --scale converged has the paper's epochs.
base:
  data: {hub: bentrevett/multi30k, languages: en-de}
  tokenizer: {vocab_size: 2000}
  model: {layers: 3, d_model: 64, d_ff: 256, heads: 8, norm: pre, dropout: 0.0, max_positions: 128}
  train: {steps: 800, batch_tokens: 1024, warmup: 400, lr_scale: 1.28, schedule: linear}
