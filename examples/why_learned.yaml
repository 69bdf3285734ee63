# Why do learned positions beat sinusoids? Each variant has or lacks one of their properties.
base: {model.dropout: 0.1}
variants:
  learned: {model.positions: learned}
  half-size sinusoids: {model.positions: ./why_learned.py:Table, model.options.size: 0.5}
  centred sinusoids: {model.positions: ./why_learned.py:Table, model.options.start: centred}
  fixed random table: {model.positions: ./why_learned.py:Table, model.options.start: random}
  learned from sinusoids: {model.positions: ./why_learned.py:Table, model.options.pace: 8}
  learned slowly:
    model: {positions: ./why_learned.py:Table, options: {start: random, pace: 1}}
margin: {perplexity: 0.25}
