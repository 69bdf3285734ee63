# A study of your own LightningModule: variants change its constructor's arguments.
module: ./digits.py:Classifier
datamodule: ./digits.py:Digits
metrics: {val_accuracy: max, val_loss: min}
base:
  train.epochs: 10
variants:
  narrow: {module.hidden: {times: 1/8}}
  dropout: {module.dropout: 0.2}
seeds: 5
margin: {val_accuracy: 0.01}
