description: WikiText-103 with the shape of GPT-2 small. A run takes GPU hours.
base:
  data: {hub: Salesforce/wikitext, config: wikitext-103-v1}
  tokenizer: {vocab_size: 50257}
  model: {context: 1024, layers: 12, d_model: 768, d_ff: 3072, heads: 12, norm: pre, dropout: 0.1}
  train: {steps: 20000, batch_tokens: 65536, micro_batch_tokens: 8192, warmup: 4000, schedule: linear, label_smoothing: 0}
