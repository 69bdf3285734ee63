description: Train short, test long. Which positions still work in longer windows?
task: language_model
base: {model.context: 128, evaluate.contexts: [256, 896]}
variants:
  learned: {model.positions: learned}
  none: {model.positions: none}
  rotary: {model.positions: rotary}
  ALiBi: {model.positions: alibi}
margin: {bits_per_byte: 0.01, bits_per_byte_256: 0.01, bits_per_byte_896: 0.01}
show: [perplexity_256, perplexity_896]
paper:
  base: {perplexity: 20.05, perplexity_256: 43.54, perplexity_896: 178.97}
  rotary: {perplexity: 20.07, perplexity_256: 21.37, perplexity_896: 35.54}
  ALiBi: {perplexity: 19.73, perplexity_256: 18.73, perplexity_896: 18.40}
notes:
  - >-
    The paper's figures are word perplexities on WikiText-103 from Press, Smith and Lewis 2021,
    "Train Short, Test Long", read in a copy and not in the paper. They trained at 512 and tested at
    1,012 and 3,512: about 2 and 7 times as long, as here. Only directions and ranks compare.
  - The baseline has sinusoids. Learned positions past the training length share the table's last row.
