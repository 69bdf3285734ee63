description: Multi30k, near convergence. A run takes about 50 minutes of one core.
departures:
  - >-
    The full scale departs from the paper: Multi30k (29,000 captions) for WMT14, 5,000 pieces,
    3 layers of width 128, pre-norm, dropout 0.15 unless the study sets it, and 8,000 updates of
    1,536 tokens with a higher rate and a linear decay.
base:
  data: {hub: bentrevett/multi30k, languages: en-de}
  tokenizer: {vocab_size: 5000}
  model: {layers: 3, d_model: 128, d_ff: 384, heads: 8, norm: pre, dropout: 0.15, max_positions: 128}
  train: {steps: 8000, batch_tokens: 1536, warmup: 1000, lr_scale: 1.5, schedule: linear}
