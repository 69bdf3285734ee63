description: Multi30k for 17.5 epochs, near the paper's 19. A run takes 9 minutes of one core in bf16.
base:
  data: {hub: bentrevett/multi30k, languages: en-de, hold_out: 4000}
  tokenizer: {vocab_size: 2000}
  model: {layers: 3, d_model: 64, d_ff: 256, heads: 8, norm: pre, dropout: 0.1, max_positions: 128}
  train: {steps: 9000, batch_tokens: 1024, warmup: 400, lr_scale: 1.28, schedule: linear}
