"""The passages of a split that every run is asked to continue."""

from lightning_modules.data.text_corpus import TextCorpus

_PROMPTS = 5
_PROMPT_CHARACTERS = 120


def prompts(corpus: TextCorpus, split: str) -> list[tuple[str, str]]:
    """Evenly spaced, each with the text that really follows."""
    found: list[tuple[str, str]] = []
    read = 0
    for segment in corpus.stretches(split):
        if read * _PROMPTS >= len(found) * corpus.sizes[split]:
            most = min(_PROMPT_CHARACTERS, len(segment) // 2)
            cut = max(segment.rfind(" ", 0, most), 0) or most
            found.append((segment[:cut], segment[cut : cut + _PROMPT_CHARACTERS]))
        read += len(segment.encode())
    return found


def one_line(text: str) -> str:
    return " ↵ ".join(text.splitlines())
