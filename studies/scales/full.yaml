description: Multi30k, near convergence. A run takes about 50 minutes of one core.
base:
  data: {hub: bentrevett/multi30k, languages: en-de}
  tokenizer: {vocab_size: 5000}
  model: {layers: 3, d_model: 128, d_ff: 384, heads: 8, norm: pre, dropout: 0.15, max_positions: 128}
  train: {steps: 8000, batch_tokens: 1536, warmup: 1000, lr_scale: 1.5, schedule: linear}
