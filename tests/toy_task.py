"""A task whose runs take no time, and whose true differences are known."""

import numpy as np

from ablations.records.plan import PlannedMetric, Setup
from ablations.store.folders import Trained
from ablations.tasks.abilities import Size
from ablations.tasks.contract import SECONDS, Evaluation, Task
from lightning_modules.errors import SettingError

NAME, REFERENCE = "toy", "tests.toy_task:Toy"
DEFAULTS = {
    "toy.a": 0.0,
    "toy.b": 0.0,
    "toy.noise": 0.3,
    "toy.sign": 1,
    "toy.width": 10,
    "toy.depth": 2,
    "toy.fails": 0,
}


def score(config, seed):
    generator = np.random.default_rng([seed, *(int(abs(x) * 1000) for x in config.values())])
    effect = config["toy.sign"] * config["toy.a"] + config["toy.b"]
    return 20 + effect + config["toy.noise"] * generator.normal()


class Toy(Task):
    def resolve(self, settings):
        config = DEFAULTS | settings
        if config["toy.width"] % 2:
            raise SettingError("toy.width must be even.", "toy.width")
        return config

    def set_up(self, config, cache):
        ids = {"training_identity": config, "evaluation_identity": {}}
        return Setup(task=self.name, config=config, data_label="a board", **ids)

    def metrics(self, setup):
        return [PlannedMetric(name="points", label="points", goal="max"), SECONDS]

    def size(self, config, setup, cache, flops=True):
        return Size(config["toy.depth"] * config["toy.width"] ** 2, None)

    def cost(self, setup):
        return setup.config["toy.depth"]

    def train(self, run, folder):
        if run.run.seed == run.setup.config["toy.fails"]:
            raise RuntimeError("the dart broke")
        size = self.size(run.setup.config, None, None)
        return Trained(status="finished", steps=1, seconds=60, **vars(size))

    def evaluate(self, run, folder):
        return {"valid": Evaluation({"points": score(run.setup.config, run.run.seed)})}
