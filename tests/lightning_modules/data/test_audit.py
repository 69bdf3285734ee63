import random

import pytest

from lightning_modules.data.audit import audit_corpus
from lightning_modules.data.config import DataConfig
from lightning_modules.data.origin import locate


@pytest.fixture
def audit(write_corpus):
    def run(**splits):
        files = {
            f"{split}.{code}": "\n".join(side) + "\n"
            for split, sides in splits.items()
            for code, side in zip(("en", "de"), sides, strict=True)
        }
        config = DataConfig(path=str(write_corpus(files)), languages="en-de")
        return audit_corpus(locate(config)).splits

    return run


def aligned(count):
    rng = random.Random(0)
    lengths = [rng.randint(4, 20) for _ in range(count)]
    return ["cat " * n for n in lengths], ["Katze " * (n + rng.randint(-2, 2)) for n in lengths]


def test_counts_lengths_and_overlap(audit):
    words = ["w " * n for n in range(1, 101)]
    splits = audit(train=([*words, ""], ["x"] * 101), valid=(["w", "w w", "new"], ["x", "y", "x"]))
    assert (splits["train"].pairs, splits["train"].dropped) == (100, 1)
    assert splits["train"].source_words == {5: 5, 50: 50, 95: 95, 99: 99, 100: 100}
    assert splits["train"].findings[0].lines == [101]
    assert (splits["valid"].sources_in_train, splits["valid"].pairs_in_train) == (2, 1)


def test_aligned_text_raises_no_alarm(audit):
    assert audit(train=aligned(2000))["train"].findings == []


def test_a_stretch_shifted_by_a_lost_line_is_found(audit):
    sources, targets = aligned(1000)
    targets.insert(600, targets.pop(300))
    shifted = [f for f in audit(train=(sources, targets))["train"].findings if f.kind == "shifted"]
    assert [finding.lines for finding in shifted] == [[301, 600]]
    assert "1 line above" in shifted[0].message


def test_shuffled_sides_are_found(audit):
    sources, targets = aligned(300)
    findings = audit(train=(sources, sorted(targets)))["train"].findings
    assert "unrelated" in [finding.kind for finding in findings]


def test_single_odd_pairs_are_found(audit):
    sources, targets = aligned(20)
    targets[2], targets[4], targets[6] = sources[2], targets[4] + "TÃ¼r", "lang " * 200
    findings = audit(train=(sources, targets))["train"].findings
    assert {f.kind: f.lines for f in findings} == {"copy": [3], "garbled": [5], "lopsided": [7]}
