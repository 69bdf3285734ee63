from hypothesis import given, settings
from hypothesis import strategies as st

from lightning_modules.data.text import normalize


def test_composes_and_drops_marks_and_joins_white_space():
    assert normalize("\ufeff Ko\u0308ln\u00a0\t am\u2028Rhein\x85\ufeff\r") == "Köln am Rhein"


def test_keeps_what_only_looks_like_noise():
    text = "ﬁ ² „x“ می\u200cروم"
    assert normalize(text) == text


@settings(derandomize=True, deadline=None, database=None)
@given(st.text())
def test_is_idempotent_and_leaves_one_line(text):
    once = normalize(text)
    assert normalize(once) == once
    assert len(once.splitlines()) <= 1 and "\t" not in once
