"""A task of your own: ridge regression on polynomial features. See regression.yaml."""

import time

import numpy as np

from ablations.tasks import Evaluation, PlannedMetric, SettingError, Setup, Task, Trained

DEFAULTS = {"model.degree": 3, "model.penalty": 0.01, "train.examples": 40}
RANGES = {"valid": 1.0, "test": 1.0, "wider": 1.3}
"""The evaluation sets, each with the largest input that it has."""


def sample(generator, count, reach=1.0):
    inputs = generator.uniform(-reach, reach, count)
    return inputs, np.sin(3 * inputs) + generator.normal(0, 0.2, count)


class Regression(Task):
    def resolve(self, settings):
        for key in settings.keys() - DEFAULTS.keys():
            raise SettingError(f"unknown key '{key}'.", key)
        return DEFAULTS | settings

    def set_up(self, config, cache):
        # The ids also cover this file, so editing it repeats the runs.
        return Setup(
            task=self.name,
            config=config,
            training_identity=config,
            evaluation_identity={},
            data_label="a noisy sine",
            splits=list(RANGES),
        )

    def metrics(self, setup):
        return [PlannedMetric(name="mse", label="squared error", goal="min")]

    def train(self, work, folder):
        started, config = time.perf_counter(), work.setup.config
        inputs, targets = sample(np.random.default_rng(work.run.seed), config["train.examples"])
        features = np.vander(inputs, config["model.degree"] + 1)
        penalty = config["model.penalty"] * np.eye(features.shape[1])
        weights = np.linalg.solve(features.T @ features + penalty, features.T @ targets)
        np.save(folder.path / "weights.npy", weights)
        seconds = time.perf_counter() - started
        return Trained(status="finished", steps=1, seconds=seconds, parameters=len(weights))

    def evaluate(self, work, folder):
        weights, evaluations = np.load(folder.path / "weights.npy"), {}
        for number, (name, reach) in enumerate(RANGES.items()):
            # The same examples for every run, so that they can be compared in pairs.
            inputs, targets = sample(np.random.default_rng([0, number]), 500, reach)
            errors = (np.polyval(weights, inputs) - targets) ** 2
            counts = np.c_[errors, np.ones_like(errors)]
            evaluations[name] = Evaluation({"mse": errors.mean()}, {"mse": counts})
        return evaluations
