description: One change at a time to positions, attention type, scaling, heads and depth.
variants:
  learned positions: {model.positions: learned}
  no positions: {model.positions: none}
  additive attention: {model.attention: additive}
  unscaled dot product: {model.scaled: false}
  1 head: {model.heads: 1}
  16 heads: {model.heads: 16}
  a third of the depth: {model.layers: {times: 1/3}}
seeds: 3
margin: {bleu: 1.0, chrf: 1.0, perplexity: 2%}
scales:
  # A recipe under which so short a training varies little between seeds, so that 3 of them suffice.
  demo:
    model: {heads: 4, tie_embeddings: false}
    train: {batch_tokens: 256, lr_scale: 0.57, betas: [0.8, 0.95], label_smoothing: 0}
