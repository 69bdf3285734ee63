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
  # Beside 8 heads of width 4, neither scaling nor narrower heads show a difference in 3 seeds.
  demo: {model.heads: 4}
