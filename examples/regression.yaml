# ablate run examples/regression.yaml, and then: ablate table regression --split wider
task: ./regression.py:Regression
variants:
  a line: {model.degree: 1}
  degree 5: {model.degree: 5}
seeds: 5
