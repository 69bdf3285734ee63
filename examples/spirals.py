"""An ordinary argparse script that knows nothing of ablate: a small network learns two spirals.

It needs only the standard library.
"""

import argparse
import json
import math
import random
from pathlib import Path

Point = tuple[list[float], int]


def spirals(count: int, generator: random.Random) -> list[Point]:
    points = []
    for n in range(count):
        label, radius = n % 2, generator.uniform(0.2, 2)
        angle = 2.5 * radius + math.pi * label + generator.gauss(0, 0.4)
        points.append(([radius * math.cos(angle), radius * math.sin(angle), 1.0], label))
    return points


class Network:
    def __init__(self, width: int, linear: bool) -> None:
        self.linear = linear
        self.hidden = [[random.gauss(0, 1) for _ in range(3)] for _ in range(width)]
        self.output = [random.gauss(0, width**-0.5) for _ in range(width)]

    def forward(self, x: list[float]) -> tuple[list[float], float]:
        sums = [sum(w * value for w, value in zip(unit, x, strict=True)) for unit in self.hidden]
        units = sums if self.linear else list(map(math.tanh, sums))
        logit = sum(w * unit for w, unit in zip(self.output, units, strict=True))
        return units, min(max((1 + math.tanh(logit / 2)) / 2, 1e-9), 1 - 1e-9)

    def update(self, x: list[float], label: int, lr: float) -> None:
        units, chance = self.forward(x)
        step = lr * (chance - label)
        for n, unit in enumerate(units):
            slope = step * self.output[n] * (1 if self.linear else 1 - unit**2)
            self.hidden[n] = [w - slope * value for w, value in zip(self.hidden[n], x, strict=True)]
            self.output[n] -= step * unit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=16)
    parser.add_argument("--lr", type=float, default=0.05)
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--linear", action="store_true", help="leave out the activation")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="a folder for each validation point's result")
    args = parser.parse_args()

    data = random.Random(0)  # the same points for every seed
    train, valid = spirals(300, data), spirals(300, data)
    random.seed(args.seed)
    network = Network(args.width, args.linear)
    for epoch in range(args.epochs):
        for x, label in random.sample(train, len(train)):
            network.update(x, label, args.lr)
        chances = [abs(1 - label - network.forward(x)[1]) for x, label in valid]
        losses = [-math.log(chance) for chance in chances]
        print(f"epoch {epoch + 1}  val_loss: {sum(losses) / len(losses):.4f}")
    if args.out:
        results = {"val_loss": losses, "val_accuracy": [chance > 0.5 for chance in chances]}
        (args.out / "metrics.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main()
