import random

import pytest

from lightning_modules.data import contamination
from lightning_modules.data.contamination import shares_found


def by_search(lines, text):
    covered = total = 0
    for words in (x.split() for x in lines if len(x.split()) >= 3):
        size = min(13, len(words))
        runs = (range(n, n + size) for n in range(len(words) - size + 1))
        found = (x for x in runs if f" {' '.join(words[x.start : x.stop])} " in f" {text} ")
        covered, total = covered + len({n for run in found for n in run}), total + len(words)
    return covered / total


def test_the_share_is_what_a_plain_search_gives(monkeypatch):
    monkeypatch.setattr(contamination, "_SEGMENTS_AT_ONCE", 5)
    draw = random.Random(0)
    words = draw.choices("abc", k=4000)
    fresh = [" ".join(draw.choices("abc", k=draw.randrange(30))) for _ in range(100)]
    copied = [" ".join([*words[n : n + n // 40], "d"]) for n in range(0, 1200, 40)]
    found = shares_found({"fresh": fresh, "copied": copied}, (f"{word}\n" for word in words))
    expected = [by_search(lines, " ".join(words)) for lines in (fresh, copied)]
    assert list(found.values()) == pytest.approx(expected) and 0 < expected[0] < expected[1] < 1


def test_case_punctuation_and_spacing_hide_no_copy():
    sets = {"en": ["It’s a Café, really!"], "zh": ["我喜欢猫。"], "short": ["It"], "new": ["a b c"]}
    found = shares_found(sets, iter([" it 's a café , really . \n", "他说我喜欢猫和狗\n"]))
    assert found == {"en": 1, "zh": 1, "short": 0, "new": 0}
    assert shares_found({"short": ["It"]}, iter(["It is so."])) == {"short": 0}
