description: WMT14 with the paper's own recipe. A run takes GPU hours.
base:
  data: {hub: wmt/wmt14, languages: en-de}
  tokenizer: {vocab_size: 37000}
  model: {layers: 6, d_model: 512, d_ff: 2048, heads: 8, norm: post, dropout: 0.1}
  train: {steps: 100000, batch_tokens: 25000, warmup: 4000, schedule: paper, label_smoothing: 0.1}
  decode: {beam: 4, alpha: 0.6, extra_length: 50}
