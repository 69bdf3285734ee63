description: Sinusoidal, learned and no positions, also beyond the lengths seen in training.
variants:
  learned: {model.positions: learned}
  none: {model.positions: none}
  short, sinusoidal: {data.max_length: 16}
  short, learned: {data.max_length: 16, model.positions: learned}
  short, none: {data.max_length: 16, model.positions: none}
margin: {bleu: 1.0, chrf: 1.0, perplexity: 2%}
notes:
  - >-
    The short variants train on sentences of at most 16 tokens and are scored on all. The report and
    the JSON give each variant's scores by sentence length.
