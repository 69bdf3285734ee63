description: WikiText-2. A run takes about 5 minutes of one core.
base:
  data: {hub: Salesforce/wikitext, config: wikitext-2-v1}
  tokenizer: {vocab_size: 2000}
  model: {context: 128, layers: 3, d_model: 96, d_ff: 288, heads: 8, norm: pre, dropout: 0.0}
  train: {steps: 2500, batch_tokens: 1024, warmup: 400, lr_scale: 1.2, schedule: linear, label_smoothing: 0}
