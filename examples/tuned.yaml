# Does a variant lose only because the learning rate was chosen for the baseline?
scale: quick
variants:
  unscaled dot product: {model.scaled: false}
tune:
  trials: 8
  metric: perplexity
  space: {train.lr: {low: 2e-3, high: 4e-2, log: true}}
margin: {bleu: 1.0, chrf: 1.0, perplexity: 0.5}
