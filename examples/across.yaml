# The variants of `core` at two widths and in two language pairs, at about 20 seconds a run.
# French needs a copy of Multi30k that has it: ablate run examples/across.yaml --data FOLDER
name: core across
base:
  tokenizer.vocab_size: 1000
  train: {steps: 200, batch_tokens: 512, warmup: 60, lr: 0.01}
  decode: {beam: 1, extra_length: 5}
variants:
  learned positions: {model.positions: learned}
  no positions: {model.positions: none}
  additive attention: {model.attention: additive}
  unscaled dot product: {model.scaled: false}
  1 head: {model.heads: 1}
  16 heads: {model.heads: 16}
  a third of the depth: {model.layers: {times: 1/3}}
across:
  German, 16: {model.d_model: 16, model.d_ff: 64, data.languages: en-de}
  German, 32: {model.d_model: 32, model.d_ff: 128, data.languages: en-de}
  French, 16: {model.d_model: 16, model.d_ff: 64, data.languages: en-fr}
  French, 32: {model.d_model: 32, model.d_ff: 128, data.languages: en-fr}
margin: {perplexity: 2.0}
