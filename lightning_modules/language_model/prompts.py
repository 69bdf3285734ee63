"""The passages of a split that every run is asked to continue."""

from collections.abc import Sequence

from lightning_modules.data.text_corpus import Text

_PROMPTS = 5
_PROMPT_CHARACTERS = 120


def prompts(texts: Sequence[Text]) -> list[tuple[str, str]]:
    """Evenly spaced, each with the text that really follows."""
    found: list[tuple[str, str]] = []
    read, size = 0, sum(text.size for text in texts)
    for segment in (segment for text in texts for segment in text.segments()):
        if read * _PROMPTS >= len(found) * size:
            most = min(_PROMPT_CHARACTERS, len(segment) // 2)
            cut = max(segment.rfind(" ", 0, most), 0) or most
            found.append((segment[:cut], segment[cut : cut + _PROMPT_CHARACTERS]))
        read += len(segment.encode())
    return found


def one_line(text: str) -> str:
    return " ↵ ".join(text.splitlines())
