"""Running text as one file a split, read once and cached under the hash of its files' content."""

import io
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path

from lightning_modules.data import demo
from lightning_modules.data.cache import Manifest, cached_reading, content_hashes, read_manifest
from lightning_modules.data.config import TextConfig, TextSourceConfig
from lightning_modules.data.hub import download_parts
from lightning_modules.data.origin import corpus_name
from lightning_modules.data.readers.documents import Document, read_documents
from lightning_modules.data.readers.named_rows import DataFile
from lightning_modules.data.readers.records import Reading
from lightning_modules.data.readers.text_layout import find_texts
from lightning_modules.errors import InputError

READER_VERSION = 4
"""Raise it when the same files could give other text, groups or notes."""

HELD_OUT_SHARE, HELD_OUT_MOST = 20, 2**20
_SEGMENTS, _SHORTEST_SEGMENT, _LONGEST_SEGMENT = 200, 128, 8192
_FEWEST_DOCUMENTS = 20


@dataclass(frozen=True)
class TextCorpus:
    folder: Path
    label: str
    digests: Mapping[str, str]
    sizes: Mapping[str, int]
    """In bytes."""
    notes: list[str]
    files: Mapping[str, str]
    groups: Mapping[str, list[int]] = field(default_factory=dict)
    """For an evaluation split that is resampled by document, the document of each segment."""

    def stretches(self, split: str) -> Iterator[str]:
        """All of a split in segments, cut by its text alone: the units that a verdict resamples."""
        return map(bytes.decode, _segments(self.folder / f"{split}.txt"))


@dataclass(frozen=True)
class Text:
    """One split of a corpus."""

    corpus: TextCorpus
    split: str

    @property
    def digest(self) -> str:
        return self.corpus.digests[self.split]

    @property
    def size(self) -> int:
        return self.corpus.sizes[self.split]

    def segments(self) -> Iterator[str]:
        return self.corpus.stretches(self.split)


def _segments(path: Path) -> Iterator[bytes]:
    size = min(max(path.stat().st_size // _SEGMENTS, _SHORTEST_SEGMENT), _LONGEST_SEGMENT)
    with path.open("rb") as file:
        rest = b""
        while text := rest + file.read(2 * size - len(rest)):
            cut = _cut_after(text, size) if len(text) == 2 * size else len(text)
            rest = text[cut:]
            yield text[:cut]


def _groups(path: Path, document_ends: Sequence[int]) -> list[int]:
    """For each segment, the document at its middle. Empty if that joins none, or leaves too few."""
    bounds = pairwise(accumulate(map(len, _segments(path)), initial=0))
    groups = [bisect_right(document_ends, (start + end) // 2) for start, end in bounds]
    return groups if _FEWEST_DOCUMENTS <= len(set(groups)) < len(groups) else []


def _cut_after(text: bytes, least: int) -> int:
    """After a line; else before a word; else between two characters."""
    if (end := text.find(b"\n", least - 1)) >= 0:
        return end + 1
    if (space := text.find(b" ", least)) >= 0:
        return space
    return next((at for at in range(least, len(text)) if text[at] & 0xC0 != 0x80), len(text))


@dataclass(frozen=True)
class _TextSource:
    split: str
    name: str
    path: Path
    read: Callable[[], Iterator[Document]]


def prepare_text(config: TextConfig, cache: Path) -> TextCorpus:
    reading = Reading(None, config.encoding)
    return _read_once(*_locate(config, reading), reading, config.column, cache)


def prepare_held_out_text(
    label: str, files: Sequence[DataFile], column: str | None, reading: Reading, cache: Path
) -> TextCorpus:
    """A corpus that has only a test split."""
    sources = [_source("test", file, column, reading) for file in files]
    return _read_once(label, sources, reading, column, cache)


def _read_once(
    label: str, sources: list[_TextSource], reading: Reading, column: str | None, cache: Path
) -> TextCorpus:
    layout = [(source.split, source.name) for source in sources]
    key = ["text", READER_VERSION, reading.notes, layout, column, reading.encoding]
    files, write = [source.path for source in sources], partial(_write, label, sources, reading)
    return open_text_corpus(cached_reading(cache, key, label, files, write))


def open_text_corpus(folder: Path) -> TextCorpus:
    return TextCorpus(folder, **{k: x for k, x in read_manifest(folder).items() if k != "bytes"})


def _source(split: str, file: DataFile, column: str | None, reading: Reading) -> _TextSource:
    read = partial(read_documents, file.path, file.suffix, column, reading, file.place)
    return _TextSource(split, file.name, file.path, read)


def _locate(config: TextConfig, reading: Reading) -> tuple[str, list[_TextSource]]:
    source = partial(_source, column=config.column, reading=reading)
    if config.hub is not None:
        parts, files = download_parts(config, reading)
        if parts[0].split != "train":
            raise InputError(f"{config.hub} has no training split. Name one with data.train.")
        shards = zip(parts, files, strict=True)
        found = [(x.split, DataFile(path, ".arrow", x.name, x.name)) for x, path in shards]
        return hub_label(config.hub, config.config), [source(*x) for x in found]
    if config.path is None:
        kind, made = config.demo if isinstance(config, TextSourceConfig) else None, demo.__file__
        name = f"demo {kind}" if kind else "demo"
        return "demo", [
            _TextSource(x, name, Path(made), partial(_demo, kind, x)) for x in demo.SIZES
        ]
    path = Path(config.path)
    files_found = find_texts(path, config.chosen_splits(), reading)
    return corpus_name(path), [source(split, DataFile.of(x)) for split, x in files_found]


def hub_label(repo: str, config: str | None) -> str:
    return " ".join(filter(None, [repo.rpartition("/")[2], config]))


_DEMO_LINES: dict[str | None, Callable[[str, str], str]] = {
    None: "{} {}".format,  # half of each line follows from the other
    "english": lambda sentence, _: sentence,
    "invented": lambda _, translation: translation,
    "sums": lambda sentence, _: demo.demo_sum(sentence),
}


def _demo(kind: str | None, split: str) -> Iterator[Document]:
    return (iter([f"{_DEMO_LINES[kind](*x)}\n".encode()]) for x in demo.demo_splits()[split])


def _write(label: str, sources: list[_TextSource], reading: Reading, folder: Path) -> Manifest:
    names: dict[str, str] = {}
    ends: dict[str, deque[int]] = defaultdict(deque, train=deque(maxlen=4 * HELD_OUT_MOST))
    for source in sources:
        names[source.split] = label if source.split in names else source.name
        with (folder / f"{source.split}.txt").open("ab") as file:
            for document in source.read():
                file.writelines(document)
                ends[source.split].append(file.tell())
    for split, name in names.items():
        with (folder / f"{split}.txt").open("rb") as file:
            if not any(map(bytes.strip, iter(partial(file.read, 2**16), b""))):
                raise InputError(f"{name} is empty: the {split} split has no text.")
    if "train" in names and "valid" not in names:
        wanted = ["valid"] if "test" in names else ["test", "valid"]
        reading.note(_hold_out(folder, wanted, ends, names["train"]))
        names |= dict.fromkeys(wanted, names["train"])
    paths = {x: folder / f"{x}.txt" for x in ("train", "valid", "test") if x in names}
    groups = {x: _groups(path, list(ends[x])) for x, path in paths.items() if x != "train"}
    return {
        "label": label,
        "digests": dict(zip(paths, content_hashes(paths.values()), strict=True)),
        "sizes": {split: path.stat().st_size for split, path in paths.items()},
        "notes": reading.notes,
        "files": names,
        "groups": {split: found for split, found in groups.items() if found},
    }


def _hold_out(folder: Path, splits: list[str], ends: dict[str, deque[int]], name: str) -> str:
    """Moves the end of the training text, with its `ends`, into each split. Returns the note."""
    moved = []
    with (folder / "train.txt").open("r+b") as train:
        end = train.seek(0, io.SEEK_END)
        size = min(end // HELD_OUT_SHARE, HELD_OUT_MOST)
        if size < 16:
            raise InputError(f"{name} has {end} bytes of text: too few to train and to validate.")
        for split in splits:
            near = [x for x in ends["train"] if abs(end - size - x) <= size // 2]
            train.seek(end - size - 1)
            ragged = end - size - 1 + _cut_after(train.read(size // 2), 1)
            cut = min(near, key=lambda x: abs(end - size - x), default=ragged)
            train.seek(cut)
            (folder / f"{split}.txt").write_bytes(train.read())
            ends[split] = deque(x - cut for x in ends["train"] if cut < x <= end)
            moved.append(f"{end - cut:,} bytes as the {split} split")
            end = train.truncate(cut)
    return (
        f"There is no validation split, so the end of {name} is held out, cut where a document "
        f"or else a line ends: {', then '.join(moved[::-1])}."
    )
