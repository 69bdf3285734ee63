"""Multiple choice by likelihood, as lm-evaluation-harness scores it: a choice follows a space."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from lightning_modules.data.readers.questions import Question
from lightning_modules.language_model.batches import Windows
from lightning_modules.language_model.model import Decoder
from lightning_modules.language_model.scoring import batch_losses, windows_a_pass
from lightning_modules.metrics import Counts


def _windows(ids: list[int], scored: int, context: int) -> Iterator[tuple[list[int], int]]:
    """For the last `scored` tokens: windows from the end backwards, and how many each scores."""
    while scored:
        window = ids[-context - 1 :]
        yield window, (count := min(scored, len(window) - 1))
        ids, scored = ids[:-count], scored - count


def log_likelihoods(
    model: Decoder,
    questions: Sequence[Question],
    encode: Callable[[str], list[int]],
    start: int,
    context: int,
) -> list[Counts]:
    """Of each question's choices. Equal ones are scored once, so that they tie exactly."""
    found = {(x.context, choice): 0.0 for x in questions for choice in x.choices}
    by_length = defaultdict(list)  # so that no batch needs padding
    for key in found:
        given, chosen = encode(key[0]), encode(f" {key[1]}")
        for window, count in _windows([start, *given, *chosen], len(chosen), context):
            by_length[len(window) - 1].append((key, window, count))
    for length, own in by_length.items():
        ids, size = np.array([window for _, window, _ in own]), windows_a_pass(model, length)
        batches = (Windows.of(ids[first : first + size]) for first in range(0, len(ids), size))
        losses = batch_losses(model, batches).reshape(len(own), length)
        for (key, _, count), row in zip(own, losses, strict=True):
            found[key] -= row[-count:].sum()
    return [np.array([found[x.context, choice] for choice in x.choices]) for x in questions]


def _credit(scores: Counts, answer: int) -> float:
    """A tie shares it. Taking the first would flatter minimal pairs, whose first is right."""
    if not np.isfinite(scores).all():
        return np.nan
    is_best = scores == scores.max()
    return float(is_best[answer] / is_best.sum())


def question_scores(questions: Sequence[Question], found: Sequence[Counts]) -> dict[str, Counts]:
    """For each metric, a value for each question."""
    scores = defaultdict(list)
    for question, own in zip(questions, found, strict=True):
        odds, characters = np.exp(own - own.max()), list(map(len, question.choices))
        scores["accuracy"].append(_credit(own, question.answer))
        scores["probability"].append(odds[question.answer] / odds.sum())
        scores["accuracy_norm"].append(_credit(own / characters, question.answer))
    return {metric: np.array(values) for metric, values in scores.items()}
