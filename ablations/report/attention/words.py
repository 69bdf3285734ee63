"""From a tokenizer's tokens to the words that people read."""

import codecs
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ablations.records.attention import AttentionMap

_SPACE = "▁"
_BYTE = re.compile(r"(?:<0x|\\x)([0-9A-Fa-f]{2})>?")
"""As a translator's tokenizer writes one, or a language model's."""
_LINE_END, _START = r"\n", "<s>"
_MARKER = re.compile(r"</?(s|unk|pad)>|\\n")
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")


def by_word(pieces: AttentionMap) -> AttentionMap:
    """A word gets the sum over its pieces and gives their mean, so it still gives 1."""
    (queries, giving), (keys, receiving) = _words(pieces.queries), _words(pieces.keys)
    weights = giving / giving.sum(axis=1, keepdims=True) @ pieces.weights @ receiving.T
    return AttentionMap(pieces.site, queries, keys, weights)


def by_token(pieces: AttentionMap) -> AttentionMap:
    """Each byte of a character is named after it, as `猫 2/3`."""

    def names(tokens: Sequence[str]) -> list[str]:
        return [
            text if length == 1 else f"{text} {n + 1}/{length}"
            for text, length in _spelled(tokens)
            for n in range(length)
        ]

    return replace(pieces, queries=names(pieces.queries), keys=names(pieces.keys))


def count_words(text: str) -> int:
    """At most: a tokenizer may join the characters of a script without spaces."""
    return sum(1 + sum(not _continues(*pair) for pair in pairwise(word)) for word in text.split())


def _words(pieces: Sequence[str]) -> tuple[list[str], NDArray[np.float32]]:
    """Also [words, pieces], which is 1 where the piece is part of the word."""
    words: list[str] = []
    places = []
    for text, length in _spelled(pieces):
        if words and _continues(words[-1], text):
            words[-1] += text
        else:
            words.append(text)
        places += [len(words) - 1] * length
    members = np.equal.outer(np.arange(len(words)), places).astype(np.float32)
    return [word.strip(_SPACE) or _SPACE for word in words], members


def _spelled(pieces: Sequence[str]) -> Iterator[tuple[str, int]]:
    """Each text with its number of pieces: a character outside the vocabulary comes as bytes."""
    if pieces[0] == _LINE_END:  # what a language model's text is taken to follow
        pieces = [_START, *pieces[1:]]
    decoder, waiting = codecs.getincrementaldecoder("utf-8")("replace"), 0
    for piece, following in zip(pieces, [*pieces[1:], ""], strict=True):
        waiting += 1
        byte, is_last = _BYTE.fullmatch(piece), not _BYTE.fullmatch(following)
        if text := decoder.decode(bytes.fromhex(byte[1]), is_last) if byte else piece:
            yield text, waiting
            waiting = 0


def _continues(word: str, text: str) -> bool:
    if _MARKER.fullmatch(word) or _MARKER.fullmatch(text):
        return False
    if word == _SPACE or unicodedata.category(text[0]).startswith("M"):
        return True
    return _joins(word[-1]) and _joins(text[0])


def _joins(character: str) -> bool:
    is_letter = unicodedata.category(character)[0] in "LMN" or character in "'’-\u200c\u200d"
    return is_letter and not unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS)
