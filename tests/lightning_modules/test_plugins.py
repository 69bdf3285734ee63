import os
import shutil

import pytest
import torch

from lightning_modules import ModelConfig
from lightning_modules.errors import InputError
from lightning_modules.plugins import fingerprint, load_class
from lightning_modules.translation.checks import check_model, computes_the_same
from tests.support import ROOT

SMALL = {"layers": 1, "d_model": 16, "d_ff": 16, "heads": 2}
FAULTY = """
import torch
from lightning_modules import Architecture, Positions, Score

class Peeking(Score):
    def forward(self, q, k):
        return q @ (k + k.roll(-1, 2)).mT

class FromTheEnd(Positions):
    def add(self, x, positions):
        return x + positions.flip(0)[:, None].sin() * torch.arange(x.shape[-1])

class AlwaysFromZero(Positions):
    def add(self, x, positions):
        return x + torch.arange(x.shape[1])[:, None].sin() * torch.arange(x.shape[-1])

class Misshapen(Score):
    def forward(self, q, k):
        return q @ k

class Idle(Positions):
    def __init__(self, config):
        super().__init__(config)
        self.unused = torch.nn.Parameter(torch.ones(3))

class Bag(Architecture):
    def encode(self, source, real):
        return self.embed_source(source)

    def decode(self, target, memory, real):
        mean = (memory * real[..., None]).sum(1, keepdim=True) / real.sum(1)[:, None, None]
        return self.embed_target(target) + mean

class BatchNormed(Bag):
    def __init__(self, config, vocab_size):
        super().__init__(config, vocab_size)
        self.norm = torch.nn.BatchNorm1d(config.d_model)

    def decode(self, target, memory, real):
        return self.norm(super().decode(target, memory, real).mT).mT
"""


def problems(**changes):
    return {name: x for name, x, _ in check_model(ModelConfig(**SMALL, **changes)) if x}


@pytest.mark.parametrize(
    ("key", "name", "failing"),
    [
        ("attention", "Peeking", {"future", "padding", "cache"}),
        ("positions", "FromTheEnd", {"padding", "cache"}),
        ("positions", "AlwaysFromZero", {"cache"}),
        ("attention", "Misshapen", {"shapes"}),
        ("positions", "Idle", {"gradients"}),
        ("architecture", "Bag", set()),
        ("architecture", "BatchNormed", {"future"}),
    ],
)
def test_each_fault_fails_its_check(tmp_path, key, name, failing):
    (tmp_path / "faulty.py").write_text(FAULTY)
    found = problems(**{key: f"{tmp_path}/faulty.py:{name}"})
    assert set(found) == failing
    assert name != "Misshapen" or "faulty.py:19" in found["shapes"]


@pytest.mark.parametrize(
    ("key", "reference"),
    [
        ("positions", "rotary.py:Rotary"),
        ("positions", "alibi.py:Alibi"),
        ("attention", "cosine.py:Cosine"),
    ],
)
def test_the_examples_are_sound_and_do_something(key, reference):
    changes = {key: f"{ROOT}/examples/{reference}"}
    assert problems(**changes) == {}
    assert not computes_the_same(
        ModelConfig(**SMALL, **changes), ModelConfig(**SMALL, positions="none")
    )


def test_rotary_scores_depend_on_distance_alone():
    rotary = load_class(f"{ROOT}/examples/rotary.py:Rotary")(ModelConfig(d_model=7, heads=1))
    q, k = torch.randn(2, 1, 1, 5, 7)

    def scores(first):
        positions = torch.arange(first, first + 5)
        return rotary.rotate(q, positions) @ rotary.rotate(k, positions).mT

    torch.testing.assert_close(scores(0), scores(11), atol=1e-4, rtol=1e-4)


def test_a_change_that_changes_nothing_is_noticed():
    assert computes_the_same(ModelConfig(**SMALL, max_positions=9), ModelConfig(**SMALL))
    assert not computes_the_same(ModelConfig(**SMALL, dropout=0.2), ModelConfig(**SMALL))


@pytest.fixture
def package(tmp_path):
    (folder := tmp_path / "here" / "my_parts").mkdir(parents=True)
    (folder / "__init__.py").write_text("")
    (folder / "part.py").write_text(
        "import torch\nfrom .sub.deep import N\nclass Part:\n    n = N\n"
    )
    (folder / "sub").mkdir()
    (folder / "sub" / "deep.py").write_text("from my_constants import N\n")
    (folder / "unrelated.py").write_text("")
    (folder.parent / "my_constants.py").write_text("N = 1\n")
    return folder


def test_an_edit_of_any_imported_file_counts_even_with_the_same_mtime(package, monkeypatch):
    monkeypatch.chdir(package.parent)
    reference, constants = "my_parts.part:Part", package.parent / "my_constants.py"
    before, stat = fingerprint(reference), constants.stat()
    assert load_class(reference, before).n == 1
    (package / "unrelated.py").write_text("x = 1")
    assert fingerprint(reference) == fingerprint(f"{package}/part.py:Part") == before

    constants.write_text("N = 2\n")
    os.utime(constants, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert load_class(reference, before).n == 1  # a running study keeps its code
    assert load_class(reference, fingerprint(reference)).n == 2
    with pytest.raises(InputError, match="has been edited"):
        load_class(reference, before)


def test_a_fingerprint_holds_no_path(package, tmp_path):
    shutil.copytree(package.parent, tmp_path / "there")
    assert fingerprint(f"{package}/part.py:Part") == fingerprint(
        f"{tmp_path}/there/my_parts/part.py:Part"
    )


@pytest.mark.parametrize(
    ("file", "text", "words"),
    [
        ("a.py", "class B: ...", "has no class or function 'A'"),
        ("a.py", "\nclass", r"a\.py:2"),
        ("random.py", "", "Rename it"),
    ],
)
def test_a_broken_plugin_is_explained(tmp_path, file, text, words):
    (tmp_path / file).write_text(text)
    with pytest.raises(InputError, match=words):
        load_class(f"{tmp_path}/{file}:A")
