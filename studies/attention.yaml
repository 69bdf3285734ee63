description: Dot-product and additive attention, scaled and not, from small to large d_k.
grid:
  model.attention: [dot, additive]
  model.scaled: [true, false]
  model.d_k: [2, 16, 64]
show: [activation_mb]
margin: {bleu: 1.0, chrf: 1.0, perplexity: 2%}
notes:
  - The report plots each variant's logit variance, attention entropy and gradient norm over training.
  - >-
    Activations are what a step keeps for its backward pass. Additive attention recomputes its
    scores there, so on a CPU it keeps as much as the dot product and pays in time.
