"""What a file's name says about it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lightning_modules.data.readers import formats
from lightning_modules.data.readers.files import COMPRESSION_SUFFIXES
from lightning_modules.data.readers.languages import closeness, language_of, pair_in_name, role_of

_KNOWN = formats.BOTH_SIDES | formats.SGML | formats.PLAIN | formats.UNREADABLE
_ROLE = "(?i:src|ref|tgt|trg|source|target)"
# Each splits a name into what precedes a label, the label, and what follows it.
_LABEL_PLACES = [
    re.compile(pattern)
    for pattern in (
        rf"(.*?)[-_./]?(?<![A-Za-z])({_ROLE}\.[^./]+)()",  # newstest2019-ende-src.en
        r"(.*)\.([^./]+)()",  # train.en
        r"(.*)\.([^./]+)(\.[^./]+)",  # train.en.tok
        r"(.*/|)([^./]+)\.([^/]+)",  # en.train
        r"(.*/|)([^./]+)()",  # English
        r"(.*)[-_ ]([a-z]{2}[-_][A-Z]{2})()",  # train_pt-BR
        r"(.*)[-_ ]([^-_ ./]+)()",  # train_en
        r"(.*/|)([^-_ ./]+)[-_ ]([^/]+)",  # src-train
        r"(.*/|)([^/]+)/([^/]+)",  # en/train
    )
]


@dataclass(frozen=True)
class NamedFile:
    path: Path
    name: str
    """From the corpus's folder on."""
    stem: str
    """The name without the suffixes of its compression and its format."""
    suffix: str

    @staticmethod
    def of(path: Path, folder: Path) -> "NamedFile":
        name = path.relative_to(folder)
        bare = name.with_suffix("") if name.suffix.lower() in COMPRESSION_SUFFIXES else name
        suffix = bare.suffix.lower() if bare.suffix.lower() in _KNOWN else ""
        stem = bare.with_suffix("") if suffix else bare
        return NamedFile(path, name.as_posix(), stem.as_posix(), suffix)

    def side_label(self, languages: tuple[str, str] | None) -> tuple[str, str] | None:
        """The set's name and the language or role, if the file may be one side of a set."""
        for rest, label in self._candidates():
            fit = max((closeness(label, language) for language in languages or ()), default=0)
            if fit < 2 and label.islower() and role_of(label[:3]) is None and pair_in_name(label):
                continue  # en-de is a direction, not the English of Germany
            if fit or language_of(label) or role_of(label) is not None:
                return rest, label
        return None

    def _candidates(self) -> Iterator[tuple[str, str]]:
        for place in _LABEL_PLACES:
            if match := place.fullmatch(self.stem):
                yield (match[1] + match[3]).strip("/"), match[2]
