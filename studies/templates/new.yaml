# A study: a baseline, the variants to compare with it, and how many seeds each gets.
#   ablate plan FILE    what it will cost
#   ablate run FILE     train what is missing and print the table

scale: demo    # a preset of data, model and training; `ablate list` shows them all

# Your own corpus, relative to this file. Without it, the preset's.
# data: {path: corpus/, languages: en-de}

base:          # changes to the preset, for every variant
  model.layers: 2

variants:      # named variants
  learned positions: {model.positions: learned}
  half the width: {model.d_model: {times: 0.5}}    # relative to the baseline

# vary:        # a variant per value, one change at a time
#   model.heads: [1, 4, 16]

# grid:        # a variant per combination
#   model.attention: [dot, additive]
#   model.scaled: [true, false]

# Every variant gets 3 seeds, and one whose verdict is still inconclusive gets 5, then 8. The test
# allows for that, so the error rate stays at 5%. A single number, such as 3, gives a fixed count.
seeds: 3..8

# The largest difference that does not matter to you: a number, or a percentage such as 2%.
# "Equivalent" means that the difference is shown to be smaller. Choose it before you run.
margin: {bleu: 1.0}

# tune:        # the same hyperparameter search for every variant
#   trials: 12
#   space: {train.lr: {low: 1e-3, high: 3e-2, log: true}}
