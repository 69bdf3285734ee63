# What `table2` becomes with --languages en-fr: the paper's other column, and its recipe for it.
name: table2
data: {languages: en-fr}
base: {model.dropout: 0.1, train.average_last: 5}
scales:
  paper: {tokenizer.vocab_size: 32000}
variants:
  big:
    model: {d_model: {times: 2}, d_ff: {times: 2}, heads: 16}
    train: {steps: {times: 3}, average_last: 20, average_every: {times: 0.4}}
  LSTM with additive attention: {model.architecture: lstm}
  gated convolutions: {model.architecture: conv}
match: {flops: train.steps, rows: [LSTM with additive attention, gated convolutions]}
tune:
  rows: [base, LSTM with additive attention, gated convolutions]
  trials: 8
  space: {train.lr_scale: {low: 0.3, high: 8, log: true}}
split: test
show: [bleu_compound]
margin: {bleu: 1.0, bleu_compound: 1.0}
paper:
  base: {bleu_compound: 38.1}
  big: {bleu_compound: 41.8}
  LSTM with additive attention: {bleu_compound: 39.92}
  gated convolutions: {bleu_compound: 40.46}
  MoE: {bleu_compound: 40.56}
notes:
  - >-
    The paper trains on WMT14 English to French and scores newstest2014. On another corpus only its
    differences compare with ours, not its scores. Beside our LSTM stands its GNMT + RL, and beside
    our convolutions its ConvS2S. Our two get the baseline's FLOPs, and all three the same search
    for a learning rate. big keeps the preset's.
