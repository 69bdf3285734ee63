"""Which of a table's columns hold a question's context, choices, answer and group."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from string import ascii_lowercase

from lightning_modules.data.config import BenchmarkConfig
from lightning_modules.data.readers.named_rows import NamedRow, column_name
from lightning_modules.data.readers.records import excerpt, listed
from lightning_modules.errors import InputError

_PAIRS = (("sentence_good", "sentence_bad"), ("good", "bad"))
_PASSAGES = ("article", "passage", "context", "ctx", "premise")
_CONTEXTS = (*_PASSAGES, "prompt", "goal", "query", "question")
"""In the order in which they are joined."""
_WORDS_OF_A_PASSAGE = 12
_LISTS = ("choices", "choices.text", "options", "endings")
_ONE_CHOICE = re.compile(r"((?:choice|option|ending|sol|answer)_?|)([a-z]|\d+)")
_ANSWERS = ("answer", "answerkey", "label", "gold", "target")
_GROUPS = ("group", "uid", "task")
"""BLiMP calls a template its UID."""


@dataclass(frozen=True)
class QuestionColumns:
    context: list[str]
    choices: list[str]
    """One that lists them, or one for each."""
    answer: str | None
    """None if the first choice is the right one."""
    group: str | None

    def __str__(self) -> str:
        parts = {"context": self.context, "choices": self.choices}
        parts |= {"answer": [self.answer or "the first choice"], "groups": [self.group or ""]}
        return "; ".join(f"{what}: {', '.join(x)}" for what, x in parts.items() if any(x))


def _choices(names: Collection[str], config: BenchmarkConfig) -> list[str]:
    if config.choices:
        return list(map(column_name, config.choices))
    for known in (*_PAIRS, *([name] for name in _LISTS)):
        if all(name in names for name in known):
            return list(known)
    found = [match for name in names if (match := _ONE_CHOICE.fullmatch(name))]
    for prefix in dict.fromkeys(match[1] for match in found):
        for marks in (ascii_lowercase, map(str, range(100)), map(str, range(1, 100))):
            series = [prefix + mark for mark in marks]
            count = next((n for n, name in enumerate(series) if name not in names), len(series))
            if count > 1:
                return series[:count]
    return []


def _named(names: Collection[str], given: str | None, usual: Collection[str]) -> list[str]:
    return [column_name(given)] if given else [name for name in usual if name in names]


def names_questions(names: Collection[str], config: BenchmarkConfig) -> bool:
    choices = _choices(names, config)
    return bool(choices) and all(name in names for name in choices)


def question_columns(row: NamedRow, config: BenchmarkConfig) -> QuestionColumns:
    names = row.values.keys()

    def refusal(cause: str, advice: str) -> InputError:
        found = listed(list(map(excerpt, names)), 12) or "no columns"
        return InputError(f"{row.place}: {cause} among {found}. {advice}")

    if not (choices := _choices(names, config)):
        raise refusal(
            "there are no choices", "Call them good and bad, or name them with the key 'choices'."
        )
    is_pair = tuple(choices) in _PAIRS and not config.answer
    first_is_right = is_pair or config.answers == "first"
    answers = [] if first_is_right else _named(names, config.answer, _ANSWERS)
    if len(answers) != 1 and not first_is_right:
        raise refusal(
            f"the answer could be {' or '.join(answers)}" if answers else "there is no answer",
            "Name its column with the key 'answer', or set 'answers: first'.",
        )
    groups = _named(names, config.group, _GROUPS)[:1]
    context = _named(names, None, _CONTEXTS)
    if config.context is not None:
        context = list(map(column_name, config.context))
    used = [*context, *choices, *answers, *groups]
    if missing := [name for name in used if name not in names]:
        raise refusal(f"there is no column {missing[0]!r}", "Check the benchmark's keys.")
    read = " ".join(str(row.values[name]) for name in context)
    unused = (x for name, x in row.values.items() if name not in used and isinstance(x, str))
    most_words = max((len(x.split()) for x in unused if x not in read), default=0)
    has_prose = most_words >= (_WORDS_OF_A_PASSAGE if context else 2)
    if has_prose and not is_pair and config.context is None:
        raise refusal("the context is unclear", "Name it with the key 'context', or give [].")
    return QuestionColumns(context, choices, next(iter(answers), None), next(iter(groups), None))
