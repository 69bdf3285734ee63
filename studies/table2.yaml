description: "Table 2: base and big against an LSTM and a convolutional model, on the test set."
by_languages: {en-fr: more/table2-en-fr.yaml}
base: {model.dropout: 0.1, train.average_last: 5}
variants:
  big:
    model: {d_model: {times: 2}, d_ff: {times: 2}, heads: 16, dropout: 0.3}
    # Ten minutes are 1,500 steps of the paper's base, and 600 of its big model.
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
  base: {bleu_compound: 27.3}
  big: {bleu_compound: 28.4}
  LSTM with additive attention: {bleu_compound: 24.6}
  gated convolutions: {bleu_compound: 25.16}
  ByteNet: {bleu_compound: 23.75}
  MoE: {bleu_compound: 26.03}
notes:
  - >-
    The paper trains on WMT14 English to German and scores newstest2014. On another corpus only its
    differences compare with ours, not its scores. Beside our LSTM stands its GNMT + RL, and beside
    our convolutions its ConvS2S. Our two get the baseline's FLOPs, and all three the same search
    for a learning rate. big keeps the preset's.
  - >-
    The paper's training FLOPs are time × GPUs × sustained rate, not a count: base 3.3e18, big
    2.3e19, GNMT + RL 2.3e19, ConvS2S 9.6e18, MoE 2.0e19.
