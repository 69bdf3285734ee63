description: Multi30k, to convergence. Meant for an hour a run on two threads.
departures:
  - >-
    The full scale departs from the paper: Multi30k (29,000 captions) for WMT14, 5,000 pieces,
    3 layers of width 128, pre-norm, dropout 0.3 unless the study sets it, and 10,000 updates of
    2,048 tokens with a higher rate and a linear decay.
base:
  data: {hub: bentrevett/multi30k, languages: en-de}
  tokenizer: {vocab_size: 5000}
  model: {layers: 3, d_model: 128, d_ff: 384, heads: 8, norm: pre, dropout: 0.3, max_positions: 128}
  train: {steps: 10000, batch_tokens: 2048, warmup: 1500, lr_scale: 2.2, schedule: linear}
