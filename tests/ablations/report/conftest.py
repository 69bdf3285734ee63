from dataclasses import replace

import numpy as np
import pytest

from tests.ablations.analysis.made_up import COUNTED, row, table

AWKWARD_NAMES = [
    "<img src=//example.invalid/x>",
    "</table><script>x()</script>",
    r"\input{x} 5% & #1 a_b ^~",
    r"$\frac{a$ and $b$",
    "[bold red]rich[/] [a](b)",
    "a|b *c* `d` _e_",
    "../../up",
    "=1+1",
    "\x1b[31mred\nline",
    "位置なしのモデル、とても長い名前 größe α",
]


@pytest.fixture(scope="session")
def awkward_names():
    return AWKWARD_NAMES


@pytest.fixture(scope="session")
def awkward_table():
    generator = np.random.default_rng(0)
    history = [{"step": s, "train_loss": 5 / s, "logit_variance": s**3} for s in range(1, 9)]
    each = {
        "counts": {"source_words": np.arange(60.0)[:, None]},
        "history": lambda: history,
        "outputs": lambda: ["<b>ein</b> Hund", ""],
        "folder": "runs/x",
    }
    rows = [
        row(
            name,
            generator.normal(20 + i % 3, 1, (3, 60)),
            each=each,
            changes={"key": name} if i else {},
            parameters=1000 * (i + 1),
            group=AWKWARD_NAMES[2] if i > 5 else None,
            paper={"score": 25.0 + i},
        )
        for i, name in enumerate(["base", *AWKWARD_NAMES])
    ]
    broken = row("broken", ["diverged", "failed", "pending"], each={"error": "<i>out</i> of\nroom"})
    return table(
        *rows,
        broken,
        metric=replace(COUNTED, label="$sc_ore$"),
        title=AWKWARD_NAMES[1],
        margins={"score": 0.5},
        signatures={"score": "nrefs:1|tok:13a"},
        command="ablate run <study>",
        sources=lambda: ["a dog", "a cat"],
    )
