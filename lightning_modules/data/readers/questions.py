"""Multiple-choice questions: minimal pairs, or a context with choices and an answer."""

import ast
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from string import ascii_uppercase
from typing import Any, NamedTuple

from lightning_modules.data.config import BenchmarkConfig
from lightning_modules.data.readers.documents import clean
from lightning_modules.data.readers.json_rows import is_missing
from lightning_modules.data.readers.named_rows import WITH_A_HEADER, DataFile, NamedRow, named_rows
from lightning_modules.data.readers.question_columns import (
    QuestionColumns,
    names_questions,
    question_columns,
)
from lightning_modules.data.readers.records import Reading, counted, excerpt, listed
from lightning_modules.data.readers.split_names import split_in_name
from lightning_modules.errors import InputError


class Question(NamedTuple):
    context: str
    choices: list[str]
    answer: int
    group: str = ""


class _Written(NamedTuple):
    """A question whose answer is still as the file has it."""

    place: str
    question: Question
    labels: list[str]
    answer: str


def _numbers(first: int, row: _Written) -> list[str]:
    return [str(n) for n, _ in enumerate(row.question.choices, first)]


_SPELLINGS: dict[str, Callable[[_Written], list[str]]] = {
    "text": lambda row: row.question.choices,
    "label": lambda row: row.labels,
    "from 0": partial(_numbers, 0),
    "from 1": partial(_numbers, 1),
}
"""The ways in which an answer may stand for each of its row's choices."""


def holds_questions(file: DataFile, config: BenchmarkConfig) -> bool:
    if config.choices or file.suffix in WITH_A_HEADER:
        return True
    rows = named_rows(file, bool, Reading(None, config.encoding))
    names = next(rows, NamedRow("", {})).values.keys()
    return not config.column and names_questions(names, config)


def read_questions(
    files: Sequence[DataFile], config: BenchmarkConfig, name: str, reading: Reading
) -> list[Question]:
    splits = {split_in_name(x.name): x.place for x in files}
    if len(named := [place for split, place in splits.items() if split]) > 1:
        raise InputError(f"{' and '.join(named)} are different splits. Name the file to use.")
    rows: list[NamedRow] = []
    for file in files:
        if not (own := [*named_rows(file, partial(names_questions, config=config), reading)]):
            raise InputError(f"{file.place} has no questions. Give CSV, JSON Lines or Parquet.")
        rows += own
    # In JSON, the first row may lack a key that others have.
    every_column = {key: x for row in rows for key, x in row.values.items()}
    columns = question_columns(NamedRow(rows[0].place, every_column), config)
    written = [_read(row, columns) for row in rows]
    questions, how = [row.question for row in written], ""
    if columns.answer:
        spelling, answers = _answers(written, config.answers)
        questions = [x._replace(answer=n) for x, n in zip(questions, answers, strict=True)]
        how = f"; answers: {spelling}"
    reading.note(f"{name} has {counted(len(questions), 'question')} ({columns}{how}).")
    return questions


def _text(value: Any, place: str) -> str:
    if isinstance(value, list | dict):
        raise InputError(f"{place}: expected text, but found {excerpt(str(value))}.")
    text = "" if is_missing(value) else clean(str(value)).strip()
    if re.search("[\ud800-\udfff]", text):
        raise InputError(f"{place}: the text has half a character.")
    return text


def _texts(value: Any, place: str) -> list[str]:
    if isinstance(value, str):  # as pandas writes a list into a cell
        with suppress(ValueError, SyntaxError, MemoryError, RecursionError):
            value = ast.literal_eval(value.strip())
    if not isinstance(value, list | tuple):
        raise InputError(f"{place}: expected a list of choices, but found {excerpt(str(value))}.")
    return [_text(x, place) for x in value]


def _read(row: NamedRow, columns: QuestionColumns) -> _Written:
    place, values = row

    def cell(name: str | None) -> str:
        return _text(values.get(name or ""), place)

    context = "\n".join(filter(None, map(cell, columns.context)))
    if columns.context and not context:
        raise InputError(f"{place}: the context ({', '.join(columns.context)}) is empty.")
    if len(columns.choices) == 1:
        choices = _texts(values.get(columns.choices[0]), place)
    else:
        choices = list(map(cell, columns.choices))
        while len(choices) > 2 and not choices[-1]:
            choices.pop()
    if not all(choices):
        raise InputError(f"{place}: choice {choices.index('') + 1} is empty.")
    if len(choices) < 2:
        raise InputError(f"{place}: a question needs two choices or more.")
    labels = _texts(values.get("choices.label") or [*ascii_uppercase], place)[: len(choices)]
    question = Question(context, choices, 0, cell(columns.group))
    return _Written(place, question, list(map(str.upper, labels)), cell(columns.answer))


def _position(row: _Written, spelling: str) -> int | None:
    answer = row.answer if spelling == "text" else row.answer.upper().removesuffix(".0")
    spelled = _SPELLINGS[spelling](row)
    return spelled.index(answer) if answer in spelled else None


def _answers(rows: Sequence[_Written], given: str | None) -> tuple[str, list[int]]:
    """By the one spelling that fits every row: a file does not mix them."""
    tried = {x: [_position(row, x) for row in rows] for x in ([given] if given else _SPELLINGS)}
    best = min(tried, key=lambda spelling: tried[spelling].count(None))
    if None in tried[best]:
        row = rows[tried[best].index(None)]
        among = listed([excerpt(x, 20) for x in _SPELLINGS[best](row)])
        raise InputError(
            f"{row.place}: the answer {excerpt(row.answer)} is not among its choices, {among}."
        )
    for other, found in tried.items():
        if None not in found and found != tried[best]:
            row = next(x for x, a, b in zip(rows, found, tried[best], strict=True) if a != b)
            raise InputError(
                f"{row.place}: the answer {excerpt(row.answer)} is ambiguous, and no other row "
                f"tells. Give the benchmark 'answers: {best}' or 'answers: {other}'."
            )
    return best, [n for n in tried[best] if n is not None]
