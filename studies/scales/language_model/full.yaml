description: WikiText-2, for about eight epochs. A run takes over an hour of one core.
base:
  data: {hub: Salesforce/wikitext, config: wikitext-2-v1}
  tokenizer: {vocab_size: 4000}
  model: {context: 256, layers: 4, d_model: 128, d_ff: 384, heads: 8, norm: pre, dropout: 0.1}
  train: {steps: 12000, batch_tokens: 2048, warmup: 1000, lr_scale: 1.2, schedule: linear, label_smoothing: 0}
