description: "Table 4: constituency parsing as translation. Give it trees with --data."
needs_data: a folder of Penn-style trees
data: {hub: null, languages: words-tree}
base:
  model.layers: 4
  decode: {beam: 21, alpha: 0.3, extra_length: 300}
variants:
  # A weak model's likeliest output is nearly empty, and a wide beam finds it. This trains nothing.
  greedy search: {decode.beam: 1}
  # Unaided, the decoder has to count words across BPE subwords, and to balance its brackets.
  whole words: {tokenizer.source_units: words}
  tree search: {decode.only_trees: true}
  whole words, tree search: {tokenizer.source_units: words, decode.only_trees: true}
scales:
  demo: {decode.extra_length: 50}
  converged:
    data.hold_out: 0
    # Chosen by validation F1 after 2,400 updates: a model this small underfits.
    model: {heads: 4, dropout: 0, positions: learned, max_positions: 256}
    train: {steps: 12000, batch_tokens: 1536, warmup: 1000}
  paper: {model.d_model: 1024, tokenizer.vocab_size: 16000, data.max_length: 512}
split: test
paper:
  base: {f1: 91.3}
  semi-supervised: {f1: 92.7}
notes:
  - >-
    The paper's figures are for section 23 of the Wall Street Journal, and compare with ours only
    on that treebank. Whatever the preset says, the data is the treebank and there are 4 layers.
