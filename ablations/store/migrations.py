"""All that exists for the stores and exports of earlier releases.

Their files are brought up to date as they are read, so opening a store writes nothing. The tests
open a real store of each release.
"""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ablations.records.plan import Plan, Setup

if TYPE_CHECKING:
    from ablations.store.folders import Point, Trained

_OF_OUR_MODELS = {
    "model.norm_type": "layer",
    "model.feed_forward": "relu",
    "model.self_attention": None,
    "model.qk_norm": False,
    "model.bias": True,
    "model.attention_dropout": 0,
    "train.optimizer": "adam",
    "train.weight_decay": 0,
    "train.betas": [0.9, 0.98],
    "train.eps": 1e-9,
    "train.clip_norm": None,
}
ADDED_KEYS: dict[str, dict[str, Any]] = {
    "translation": {
        **_OF_OUR_MODELS,
        "data.lowercase": False,
        "data.moses": False,
        "tokenizer.source_units": "pieces",
        "decode.length_offset": 5,
        "decode.min_length": 0,
        "decode.only_trees": False,
    },
    "language_model": _OF_OUR_MODELS,
    "command": {"shared": [], "lists": None, "reseed": False, "scores": None},
}
"""For each task, the keys that some stored configs lack, with the value that those runs had.

At that value a key stays out of the ids, so stored runs keep theirs.
"""
FORMER_DEFAULTS = {"decode.min_length": 0}
"""Keys of the evaluation whose default has changed."""


def read_setup(stored: Mapping[str, Any]) -> Setup:
    return Setup.model_validate(_with_added_keys(stored))


def read_plan(stored: Mapping[str, Any]) -> Plan:
    return _upgraded(Plan.model_validate(stored))


def _with_added_keys(setup: Mapping[str, Any]) -> dict[str, Any]:
    return {**setup, "config": ADDED_KEYS.get(setup["task"], {}) | setup["config"]}


def _upgraded(plan: Plan) -> Plan:
    plan = plan.with_setups(lambda setup: read_setup(vars(setup)))
    update = {
        "included": {name: _upgraded(other) for name, other in plan.included.items()},
        "seeds": plan.seeds or [run.seed for row in plan.rows[:1] for run in row.runs],
        # It described the preset, whatever the study had changed.
        "notes": [note for note in plan.notes if not note.startswith(f"The {plan.scale} scale ")],
    }
    return plan.model_copy(update=update)


def upgraded_record(stored: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Of a training or a run. Commit 1ad9d06 listed no files, and hashed our source."""
    if stored.get("files") is not None:
        return stored
    if "splits" in stored:
        # Just the translator wrote files, and it alone had trivial scores.
        written = [split for split, scored in stored["splits"].items() if scored.get("trivial")]
        names = [f"{split}.{kind}" for split in written for kind in ("txt", "counts.npz")]
    elif (folder / "weights.pt").exists():
        names = [name for name in ("weights.pt", "tokenizer.model") if (folder / name).exists()]
    else:  # `rm --weights` left no mark
        names = []
    environment = {k: x for k, x in stored.get("environment", {}).items() if k != "model code"}
    return stored | {"files": dict.fromkeys(names), "environment": environment}


def scoring_revision(setup: Setup, record: "Trained") -> int:
    """The task's latest revision that is known to give this run the scores that it has."""
    # These two changed only the FLOPs that are counted on a GPU, or for a plug-in.
    is_before = record.revision == {"translation": 3, "language_model": 1}.get(setup.task)
    is_untouched = is_before and record.device != "cuda" and not setup.plugins
    revision = record.revision + 1 if is_untouched else record.revision
    # These two added only groups of examples.
    is_before = revision == {"translation": 4, "language_model": 2}.get(setup.task)
    return revision + 1 if is_before and not setup.grouped else revision


def training_fault(setup: Setup, trained: "Trained") -> str | None:
    """What an earlier release did wrong in this training, where the stored config shows it."""
    config = setup.config
    stepped_in_autocast = trained.revision < {"translation": 4, "language_model": 2}.get(
        setup.task, 0
    )
    is_mixed = trained.precision == "bf16-mixed"
    if stepped_in_autocast and is_mixed and ":" in config["train.optimizer"]:
        return "its optimizer's step ran in bf16"
    if setup.task == "translation" and trained.revision < 3:
        on_a_gpu = trained.device == "cuda" or "NVIDIA" in trained.environment.get("hardware", "")
        in_float32 = config["train.precision"] == "float32" or trained.precision == "32-true"
        if config["model.architecture"] == "lstm" and on_a_gpu and not in_float32:
            return "its LSTM ran in fp16 with no loss scale"
    return None


def reproduces_history(scores: Mapping[str, float], history: Sequence["Point"]) -> bool:
    """Whether a module's weights, all that commit 1ad9d06 kept, score as its last epoch did."""
    steps = [point["step"] for point in history]
    if not steps or (len(steps) > 1 and steps[-1] - steps[-2] < steps[0]):
        return True  # it ended within an epoch, so the last point shows earlier weights
    last = history[-1]
    return all(math.isclose(x, last.get(name, x), rel_tol=1e-5) for name, x in scores.items())
