import numpy as np
import pytest
from playwright.sync_api import expect

from ablations.records.attention import AttentionMap
from ablations.report.attention.maps import scale_top
from ablations.report.attention.page import Attended, render_attention
from ablations.report.attention.words import by_token, by_word, count_words
from lightning_modules.data.text_tokenizer import _BYTES, TextTokenizer
from tests.browsers import LAPTOP, PHONE, offline_page
from tests.in_process import call

MARKUP = "</script><b>x</b>"


def as_bytes(text):
    return [f"<0x{byte:02X}>" for byte in text.encode()]


def even(queries, keys):
    return AttentionMap("site", queries, keys, np.full((1, len(queries), len(keys)), 1 / len(keys)))


@pytest.mark.parametrize(
    ("pieces", "words"),
    [
        (["<s>", "▁lad", "der", ".", "</s>"], ["<s>", "ladder", ".", "</s>"]),
        (["▁don", "'", "t", "▁", "4", "2", "</s>"], ["don't", "42", "</s>"]),
        (["▁", *as_bytes("кот"), "▁", *as_bytes("猫が")], ["кот", "猫", "が"]),
        (["▁東京", "に", "▁", *as_bytes("हिंदी")], ["東京", "に", "हिंदी"]),
        ([r"\n", "The", "▁dog", r"\n", "runs"], ["<s>", "The", "dog", r"\n", "runs"]),
        (["▁a", "<0xE7>", "▁b", "▁"], ["a", "\ufffd", "b", "▁"]),
    ],
)
def test_pieces_become_words_that_still_give_out_one(pieces, words):
    joined = by_word(even(pieces, pieces))
    assert joined.queries == joined.keys == words
    assert joined.weights.sum(axis=2) == pytest.approx(1)


def test_a_language_models_bytes_are_shown_as_their_characters():
    tokenizer = TextTokenizer(_BYTES)
    tokens = tokenizer.pieces([tokenizer.line_end, *tokenizer.encode("да 猫")])
    assert by_word(even(tokens, tokens)).keys == ["<s>", "да", "猫"]
    named = ["<s>", "д 1/2", "д 2/2", "а 1/2", "а 2/2", "▁", "猫 1/3", "猫 2/3", "猫 3/3"]
    assert by_token(even(tokens, tokens)).keys == named


def test_a_word_gets_the_sum_over_its_pieces_and_gives_their_mean():
    weights = np.array([[[1.0, 0.0, 0.0], [0.2, 0.2, 0.6], [0.1, 0.3, 0.6]]])
    pieces = ["▁lad", "der", "▁up"]
    joined = by_word(AttentionMap("site", pieces, pieces, weights)).weights
    assert joined == pytest.approx(np.array([[[0.7, 0.3], [0.4, 0.6]]]))


def test_a_diffuse_head_is_not_pale_even_under_a_causal_mask():
    assert scale_top(np.full((40, 40), 1 / 40)) == pytest.approx(1 / 40)
    assert scale_top(np.tri(40) / np.arange(1, 41)[:, None]) == pytest.approx(1 / 11)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([""], "TEXT is empty"),
        ([" \t\ufeff", "-o", "a.html"], "TEXT is empty"),
        (["caf\udce9"], "not UTF-8"),
        (["猫" * 201, "-o", "a.html"], "201 words and signs, but the page takes 200"),
        (["a dog", "--beside", "cd"], "-o attention.html"),
    ],
)
def test_what_cannot_be_shown_is_refused_before_a_run_is_opened(tmp_path, arguments, message):
    assert message in call("attention", "ab", *arguments, code=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir()) and count_words("A dog, 猫が.") == 6


@pytest.fixture(scope="module")
def two_runs(tmp_path_factory):
    """In the last head of the last layer alone, 'собака' gives 0.61 to '猫'."""
    keys = [*(f"▁word{n}" for n in range(37)), "▁שלום", f"▁{MARKUP}", "▁", *as_bytes("猫")]
    queries = [*(f"▁wort{n}" for n in range(39)), "▁собака"]

    def layers(heads):
        weights = np.full((6, heads, len(queries), len(keys)), 1 / len(keys))
        weights[-1, -1, -1] = [0.01] * 39 + [0.1, 0.2, 0.2, 0.11]
        sites = ["encoder self-attention", "cross-attention"] * 3
        return [AttentionMap(x, queries, keys, w) for x, w in zip(sites, weights, strict=True)]

    runs = [Attended("16 heads", "ein Hund", layers(16)), Attended(MARKUP, "", layers(2))]
    path = tmp_path_factory.mktemp("attention") / "attention.html"
    path.write_text(render_attention(f"a dog {MARKUP}", runs), encoding="utf-8")
    return path


@pytest.mark.parametrize("width", [LAPTOP, PHONE])
def test_the_last_head_of_the_last_layer_can_be_read(two_runs, width):
    with offline_page(two_runs, width=width) as page:
        run, other = page.locator(".run").all()
        expect(page.get_by_text(f"a dog {MARKUP}")).to_be_in_viewport()
        expect(run.get_by_text("ein Hund")).to_be_in_viewport()
        assert run.locator("canvas").count() == 6 * 16 and page.locator("b").count() == 0
        assert (run.bounding_box()["y"] == other.bounding_box()["y"]) == (width == LAPTOP)

        run.get_by_role("button", name="cross-attention, layer 3, head 16").click()
        expect(run.get_by_role("heading", name="layer 3, head 16")).to_be_in_viewport()
        expect(run.locator(".scale")).to_have_text("0 0.61")
        expect(run.get_by_text("Scroll the map")).to_be_visible()
        expect(other.locator(".detail h2")).to_have_text("cross-attention, layer 3, head 2")

        # The far corner of the map, where labels that scrolled with it would be gone.
        run.locator(".map").evaluate("map => map.scrollIntoView({block: 'center'})")
        run.locator("td").last.hover()
        expect(run.locator(".reading")).to_have_text("собака → 猫 0.61")
        for word in ("собака", "猫"):
            label = run.locator("th", has_text=word)
            expect(label).to_be_in_viewport(ratio=0.9)
            assert label.evaluate("x => parseFloat(getComputedStyle(x).fontSize)") >= 12

        run.get_by_role("button", name="wort3", exact=True).hover()
        expect(run.locator(".reading")).to_contain_text("wort3 → 猫 0.09, word0 0.02")
        run.get_by_label("Show").select_option("tokens")
        expect(run.locator("th[scope=col]")).to_have_count(43)
        assert page.evaluate("document.documentElement.scrollWidth") <= width

        other.locator("select[name=layer]").select_option("2")
        other.locator("select[name=head]").select_option("1")
        expect(page.locator(".detail h2")).to_have_text(["cross-attention, layer 2, head 1"] * 2)
