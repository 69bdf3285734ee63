description: Multi30k. A run takes 60 to 90 seconds of one core.
departures:
  - >-
    The quick scale departs from the paper: Multi30k (29,000 captions) for WMT14, 2,000 pieces,
    3 layers of width 64, pre-norm because post-norm learns slowly on this budget, no dropout unless
    the study sets it, and 800 updates of 1,024 tokens with a higher rate and a linear decay.
base:
  data: {hub: bentrevett/multi30k, languages: en-de}
  tokenizer: {vocab_size: 2000}
  model: {layers: 3, d_model: 64, d_ff: 256, heads: 8, norm: pre, dropout: 0.0, max_positions: 128}
  train: {steps: 800, batch_tokens: 1024, warmup: 400, lr_scale: 1.28, schedule: linear}
