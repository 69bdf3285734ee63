"""A script that classifies 8×8 digits, and writes its predictions on three benchmarks.

The data is scikit-learn's copy of the UCI set of handwritten digits (Alpaydin and Kaynak 1998).
"""

import argparse
import csv
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier

parser = argparse.ArgumentParser()
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--out", type=Path, default=Path())
parser.add_argument("--augment", choices=["clean", "noisy", "shifted"], default="clean")
args = parser.parse_args()


def distort(images, kind, generator):
    if kind == "noisy":
        return images + generator.normal(0, 0.4, images.shape)
    if kind == "shifted":
        return np.array([np.roll(image, generator.choice([-1, 1])) for image in images])
    return images


images, labels = load_digits(return_X_y=True)
fixed = np.random.default_rng(0)  # every run is scored on the same images
train, held_out = np.split(fixed.permutation(len(labels)), [897])
images = images / 16

copies = distort(images[train], args.augment, np.random.default_rng(args.seed))
model = MLPClassifier(64, learning_rate_init=0.01, tol=0.01, random_state=args.seed)
model.fit(np.vstack([images[train], copies]), np.tile(labels[train], 2))

for name, part in zip(["clean", "noisy", "shifted"], np.split(held_out, 3), strict=True):
    predictions = model.predict(distort(images[part], name, fixed))
    with (args.out / f"predictions-{name}.csv").open("w", newline="") as file:
        rows = zip(labels[part], predictions, strict=True)
        csv.writer(file).writerows([("label", "prediction"), *rows])
