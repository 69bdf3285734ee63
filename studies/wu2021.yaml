description: The recipe of Wu et al. (2021), beside their 41.02 BLEU on Multi30k. It takes hours.
scale: full
data: {lowercase: true, moses: true, hold_out: 0}
base:
  tokenizer.vocab_size: 10000
  model: {layers: 4, d_model: 128, d_ff: 256, heads: 4, norm: post, dropout: 0.3}
  train: {steps: 8000, batch_tokens: 8192, warmup: 2000, lr: 0.005, schedule: paper, eps: 1.0e-8}
  # An epoch is about 50 steps.
  train.average_last: 10
  train.average_every: 50
  decode: {beam: 5, alpha: 1, length_offset: 0, bleu_tokenizer: none}
variants:
  # This trains nothing.
  our usual search: {decode: {beam: 4, alpha: 0.6, length_offset: 5}}
scales:
  demo: {train: {steps: 100, batch_tokens: 384, warmup: 80, average_every: 1}}
seeds: 1
split: test
paper:
  base: {bleu: 41.02}
notes:
  - >-
    Their figure is one run's, on test2016, lowercased and tokenized. They stop once 10 epochs bring
    no gain, or after 8,000 steps, where we always make `train.steps`. Their BPE is subword-nmt's,
    and ours SentencePiece's. Every preset but `demo` gives this same recipe.
