"""TMX and WMT's SGML."""

import pytest


def tmx(*units, prolog='<!DOCTYPE tmx SYSTEM "absent.dtd">', encoding="UTF-8"):
    body = "".join(
        "<tu><note>no text</note>"
        + "".join(f'<tuv xml:lang="{code}"><seg>{text}</seg></tuv>' for code, text in unit.items())
        + "</tu>\n"
        for unit in units
    )
    return (
        f'<?xml version="1.0" encoding="{encoding}"?>{prolog}\n'
        f'<tmx version="1.4"><header srclang="en-US"/><body>\n{body}</body></tmx>'
    )


def test_tmx_keeps_the_text_and_drops_formatting_codes(read_corpus):
    marked = "A <bpt>&lt;b&gt;</bpt>big<ept>&lt;/b&gt;</ept> <hi>red</hi><ph>&lt;br/&gt;</ph>door"
    text = tmx({"DE-de": "Tür&nbsp;&amp; Tor", "fr": "porte", "EN-US": marked}, {"en": "alone"})
    corpus = read_corpus({"memory.tmx": text})
    assert corpus.train == [("A big red door", "Tür & Tor")]
    assert "dropped 1 pair with an empty side (line 4)" in corpus.notes


@pytest.mark.parametrize(
    ("declared", "actual"),
    [
        ("UTF-16", "utf-16"),
        ("ISO-8859-15", "iso8859-15"),
        ("UTF-16", "utf-8"),
        ("ISO-8859-1", "utf-8"),
    ],
)
def test_tmx_in_any_encoding_names_its_own_languages(read_corpus, declared, actual):
    text = tmx({"de": "5 € für", "en": "for"}, encoding=declared)
    corpus = read_corpus({"memory.xml": text.encode(actual)}, None)
    assert (corpus.languages, corpus.train) == (("en", "de"), [("for", "5 € für")])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (tmx({"en": "&a;", "de": "b"}, prolog='<!DOCTYPE tmx [<!ENTITY a "aa">]>'), "XML entity"),
        (
            tmx({"en": "&a;", "de": "b"}, prolog='<!DOCTYPE tmx [<!ENTITY a SYSTEM "a.txt">]>'),
            "XML entity",
        ),
        (tmx({"en": "&unknown;", "de": "b"}), ":3: the entity &unknown;"),
        (tmx({"en": "a", "de": "b"})[:-9], ":4: the XML is cut off"),
        (tmx({"en": "a", "fr": "b"}), "Its languages are: en, fr"),
        (tmx({"en": "<hi>" * 300, "de": "b"}), "nest deeper"),
        (tmx({"en": "a" * 3_000_000, "de": "b"}), "over the limit"),
        ("<xliff/>", "not TMX"),
    ],
    ids=lambda value: value if len(value) < 32 else "",
)
def test_a_bad_tmx_is_refused(refusal, text, words):
    assert words in refusal({"memory.tmx": text})


def sgml(**documents):
    return "".join(
        f'<DOC docid="{name}">\n'
        + "".join(f"<seg id={n}>{text}</seg>\n" for n, text in enumerate(segments, 1))
        + "</DOC>\n"
        for name, segments in documents.items()
    )


def test_sgml_pairs_segments_by_document_and_number(read_corpus):
    files = {
        "newstest2030-ende-src.en.sgm": sgml(a=["R&D &amp; x < y", ""], b=["&copy 2\nlines"]),
        "newstest2030-ende-ref.de.sgm": sgml(b=["zwei"], a=["F&#252;E", "leer"]),
    }
    corpus = read_corpus(files, None)
    assert corpus.languages == ("en", "de")
    assert corpus.test == [("R&D & x < y", "FüE"), ("", "leer"), ("&copy 2 lines", "zwei")]


def test_sgml_takes_the_source_and_the_reference_among_four_files(read_corpus):
    names = ["src.en", "src.de", "ref.en", "ref.de"]
    files = {f"newstest2030-deen-{name}.sgm": sgml(a=[name]) for name in names}
    assert read_corpus(files).test == [("src.en", "ref.de")]


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        (sgml(a=["x"]), "src.en.sgm:3: segment 2 of document 'a' is missing"),
        (sgml(a=["x", "y"]) * 2, "ref.de.sgm:6: segment 1 of document 'a' is there twice"),
        (sgml(a=["x", "y"]).replace("x</seg>", "x"), "ref.de.sgm:2: the segment is not closed"),
    ],
)
def test_bad_sgml_is_refused(refusal, reference, words):
    assert words in refusal({"t-src.en.sgm": sgml(a=["a", "b"]), "t-ref.de.sgm": reference})
