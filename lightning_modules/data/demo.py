"""A generated language pair that needs no network.

The source is English-like: subject, verb, object, adjectives first. The invented target puts the
verb last and adjectives after their noun, marks case on articles, and makes adjectives agree with
their noun and verbs with their subject. A bag of words cannot tell who does what to whom.
"""

import random
from functools import cache

LANGUAGES = ("en", "xx")
SIZES = {"valid": 200, "test": 200, "train": 8000}

# The target word's last letter is its gender.
_NOUNS = {
    "dog": "kano", "cat": "mira", "bird": "pelo", "girl": "nina", "king": "rego", "cook": "kuza",
    "horse": "cavo", "poet": "lira", "sailor": "navo", "goat": "kapra", "farmer": "agro",
    "queen": "dama",
}  # fmt: skip
_ADJECTIVES = {"red": "rub", "old": "vet", "small": "pik", "happy": "lun", "tall": "alt"}
_VERBS = {"see": "vid", "help": "jut", "follow": "sek", "greet": "sal", "find": "trov"}
_PREPOSITIONS = {"near": "apu", "behind": "pos", "with": "kun"}
_CASE_ENDINGS = {"subject": "", "object": "m", "oblique": "d"}


def _noun_phrase(rng: random.Random, case: str, plural: bool) -> tuple[list[str], list[str]]:
    noun = rng.choice(list(_NOUNS))
    number = "s" if plural else ""
    ending = _NOUNS[noun][-1] + number
    source, target = [noun + number], ["l" + ending + _CASE_ENDINGS[case], _NOUNS[noun] + number]
    if rng.random() < 0.5:
        adjective = rng.choice(list(_ADJECTIVES))
        source.insert(0, adjective)
        target.append(_ADJECTIVES[adjective] + ending)
    source.insert(0, "the")
    if case != "oblique" and rng.random() < 0.25:
        preposition = rng.choice(list(_PREPOSITIONS))
        inner_source, inner_target = _noun_phrase(rng, "oblique", rng.random() < 0.3)
        source += [preposition, *inner_source]
        target += [*inner_target, _PREPOSITIONS[preposition]]
    return source, target


def _pair(rng: random.Random) -> tuple[str, str]:
    plural = rng.random() < 0.4
    subject = _noun_phrase(rng, "subject", plural)
    thing = _noun_phrase(rng, "object", rng.random() < 0.4)
    verb = rng.choice(list(_VERBS))
    source = [*subject[0], verb if plural else verb + "s", *thing[0]]
    target = [*subject[1], *thing[1], _VERBS[verb] + ("en" if plural else "it")]
    return " ".join(source) + ".", " ".join(target) + "."


@cache
def demo_splits() -> dict[str, list[tuple[str, str]]]:
    """The same pairs on every call; no pair is in two splits."""
    rng = random.Random(2017)
    pairs: dict[tuple[str, str], None] = {}
    while len(pairs) < sum(SIZES.values()):
        pairs[_pair(rng)] = None
    shuffled = list(pairs)
    rng.shuffle(shuffled)
    return {split: [shuffled.pop() for _ in range(size)] for split, size in SIZES.items()}


def demo_sum(seed: str) -> str:
    first, second = random.Random(seed).choices(range(10_000), k=2)
    return f"{first} + {second} = {first + second}"


def demo_tree(sentence: str) -> str:
    """A source sentence's Penn-style tree, for parsing."""
    words = sentence.removesuffix(".").split()[::-1]

    def noun_phrase() -> str:
        tags = ["DT", "JJ", "NN"] if words[-2] in _ADJECTIVES else ["DT", "NN"]
        phrase = f"(NP {' '.join(f'({tag} {words.pop()})' for tag in tags)})"
        if words and words[-1] in _PREPOSITIONS:
            return f"(NP {phrase} (PP (IN {words.pop()}) {noun_phrase()}))"
        return phrase

    return f"(TOP (S {noun_phrase()} (VP (VB {words.pop()}) {noun_phrase()}) (. .)))"
