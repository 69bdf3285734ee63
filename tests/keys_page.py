"""Writes docs/keys.md from the config classes: python -m tests.keys_page"""

import json

from ablations.study.schema import Claim, Match, Range, Rounds, StudyFile, Test, Tune
from ablations.tasks.module.trainer_settings import TrainerBudget
from lightning_modules.data.config import (
    BenchmarkConfig,
    DataConfig,
    MixtureConfig,
    TextConfig,
    TextSourceConfig,
    TextTokenizerConfig,
)
from lightning_modules.language_model.config import DecoderConfig, EvaluateConfig
from lightning_modules.models.config import ModelConfig
from lightning_modules.translation.config import TranslatorConfig
from tests.support import ROOT

PAGE = ROOT / "docs" / "keys.md"
INTRODUCTION = """\
# Keys

Generated from the code by `python -m tests.keys_page`. The defaults are the paper's base model; a
preset replaces many of them (see `studies/scales/`).
"""


def section(title, prefix, model, listed=None):
    lines = [f"\n## {title}\n", "| key | default | meaning |", "|---|---|---|"]
    for name, field in model.model_fields.items():
        if listed and name in listed.model_fields:
            continue
        unset = field.is_required() or field.default in (None, "", [], {}, ())
        default = "" if unset else f"`{json.dumps(field.default).strip(chr(34))}`"
        meaning = " ".join(field.description.split())
        lines.append(f"| `{prefix}{name}` | {default} | {meaning} |")
    return "\n".join(lines) + "\n"


def page():
    sections = [("The study file", "", StudyFile)]
    sections += [
        (f"`{x}`", f"{x}.", field.annotation) for x, field in TranslatorConfig.model_fields.items()
    ]
    sections += [
        ("`data`, for the language model", "data.", TextConfig, DataConfig),
        ("`data`, for a mixture", "data.", MixtureConfig),
        ("A source, besides the keys of `data`", "", TextSourceConfig, TextConfig),
        ("A benchmark of the language model", "", BenchmarkConfig),
        ("`tokenizer`, for the language model", "tokenizer.", TextTokenizerConfig),
        ("`model`, for the language model", "model.", DecoderConfig, ModelConfig),
        ("`evaluate`, for the language model", "evaluate.", EvaluateConfig),
        ("`train`, for your own module", "train.", TrainerBudget),
        ("`seeds`, for sequential testing", "", Rounds),
        ("`match`", "", Match),
        ("`tune`", "", Tune),
        ("A range in `tune.space`", "", Range),
        ("A claim", "", Claim),
        ("A claim's test", "", Test),
    ]
    return INTRODUCTION + "".join(section(*parts) for parts in sections)


if __name__ == "__main__":
    PAGE.write_text(page())
