"""Any toolkit's outputs, a file per seed, scored against the references."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ablations.compare.patterns import refuse_shared_files
from ablations.records.results import Metric, RowResult, RunResult, StudyResults
from lightning_modules.data.readers.lines import open_text
from lightning_modules.data.readers.records import Reading
from lightning_modules.data.text import normalize
from lightning_modules.errors import InputError
from lightning_modules.metrics import bleu, chrf

METRICS = (
    Metric("bleu", "BLEU", "max", from_counts=bleu),
    Metric("chrf", "chrF", "max", from_counts=chrf),
)
UNSPACED_SCRIPTS = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]")


def score_files(
    reference: Path | Sequence[Path],
    variants: Mapping[str, Sequence[Path]],
    tokenize: str | None = None,
) -> StudyResults:
    """With several references, each sentence is scored against all of them, as sacreBLEU does."""
    paths = [reference] if isinstance(reference, Path) else list(reference)
    refuse_shared_files(paths, variants)
    warnings: list[str] = []
    lines = {path: _read(path, warnings) for path in (*paths, *chain(*variants.values()))}
    if empty := [path for path in paths if not any(lines[path])]:
        raise InputError(f"{empty[0]} has no text.")
    lines = _aligned(lines)
    references = lines[paths[0]]
    if tokenize is None:
        _refuse_unspaced(paths[0], references)
    for name, files in variants.items():
        _refuse_copies(name, {path: lines[path] for path in files}, references)
    scorers = _scorers([lines[path] for path in paths], tokenize or "13a")

    def score(path: Path) -> RunResult:
        outputs = lines[path]
        if not any(outputs):
            warnings.append(f"Every line of {path} is empty.")
        counts = {
            name: np.array(scorer._extract_corpus_statistics(outputs, None), dtype=np.float64)
            for name, scorer in scorers.items()
        }
        scores = {m.name: m.from_counts(counts[m.name].sum(0)) for m in METRICS if m.from_counts}
        return RunResult(
            id=str(path),
            seed=None,
            status="finished",
            metrics={name: float(value) for name, value in scores.items()},
            counts=lambda: counts,
            outputs=lambda: outputs,
        )

    scored = [RowResult(name, list(map(score, files))) for name, files in variants.items()]
    if tokenize is None and sum(x.endswith(" .") for x in references) > len(references) / 2:
        warnings.append(
            f"{paths[0]} looks tokenized already. Pass --tokenize none, or give detokenized text."
        )
    return StudyResults(
        name="compare",
        title=f"Outputs against {' and '.join(path.name for path in paths)}",
        split=None,
        metrics=METRICS,
        rows=scored,
        signatures={name: str(scorer.get_signature()) for name, scorer in scorers.items()},
        warnings=warnings,
        references=lambda: references,
    )


def _read(path: Path, warnings: list[str]) -> list[str]:
    reading = Reading(None)
    lines = list(open_text(path, reading).lines())
    warnings += reading.notes
    if not all(unicodedata.is_normalized("NFC", line) for line in lines):
        warnings.append(
            f"{path} was brought to Unicode's NFC form, so sacreBLEU on the raw file may differ."
        )
    return [normalize(line) for line in lines]


def _aligned(files: Mapping[Path, list[str]]) -> dict[Path, list[str]]:
    """Blank lines at the end of all files, or past the end of the others, don't count."""
    last_text = {
        path: max((n for n, x in enumerate(y, 1) if x), default=0) for path, y in files.items()
    }
    first = next(iter(files))
    total, text = len(files[first]), last_text[first]
    for path, lines in files.items():
        if len(lines) not in (total, text) and last_text[path] != text:
            raise InputError(
                f"{path} has {len(lines):,} lines but {first} has {total:,}. "
                "Line n of each must be the same sentence."
            )
    length = max(last_text.values())
    return {path: lines[:length] + [""] * (length - len(lines)) for path, lines in files.items()}


def _scorers(references: Sequence[Sequence[str]], tokenize: str) -> dict[str, Any]:
    from sacrebleu.metrics.bleu import BLEU
    from sacrebleu.metrics.chrf import CHRF

    if tokenize not in BLEU.TOKENIZERS:
        raise InputError(f"--tokenize is one of {', '.join(BLEU.TOKENIZERS)}, not '{tokenize}'.")
    try:
        return {
            "bleu": BLEU(tokenize=tokenize, force=True, references=references),
            "chrf": CHRF(references=references),
        }
    except (ImportError, RuntimeError, OSError) as error:
        raise InputError(f"--tokenize {tokenize}: {' '.join(str(error).split())}") from None


def _refuse_copies(name: str, outputs: Mapping[Path, list[str]], references: list[str]) -> None:
    """They would pass for seeds that agree. Only empty or perfect outputs agree by themselves."""
    first: dict[tuple[str, ...], Path] = {}
    for path, lines in outputs.items():
        original = first.setdefault(tuple(lines), path)
        if original != path and any(lines) and lines != references:
            raise InputError(
                f"{path} is identical to {original}, so it is a copy or the seed changes nothing. "
                f"Give '{name}' only one of them."
            )


def _refuse_unspaced(path: Path, references: Sequence[str]) -> None:
    """The default tokenizer would take each sentence for one word."""
    unspaced = sum(len(UNSPACED_SCRIPTS.findall(line)) > len(line) / 2 for line in references)
    if unspaced > len(references) / 2:
        raise InputError(
            f"{path} has no spaces between words. Pass --tokenize zh, ja-mecab or char."
        )
