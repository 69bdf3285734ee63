description: WikiText-2 for four passes, with the model of `quick`. It has not been run.
base:
  data: {hub: Salesforce/wikitext, config: wikitext-2-v1}
  tokenizer: {vocab_size: 1000}
  model: {context: 128, layers: 2, d_model: 64, d_ff: 192, heads: 8, norm: pre, dropout: 0.0}
  train: {steps: 16000, batch_tokens: 1024, warmup: 400, lr_scale: 1.2, schedule: linear, label_smoothing: 0}
