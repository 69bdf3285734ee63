"""The reader for each kind of file that holds both sides of its pairs."""

import re
from collections.abc import Iterator
from pathlib import Path

from lightning_modules.data.readers.columnar import read_columnar
from lightning_modules.data.readers.delimited import read_delimited
from lightning_modules.data.readers.files import read_head
from lightning_modules.data.readers.json_rows import read_json
from lightning_modules.data.readers.records import Reading, Record
from lightning_modules.data.readers.treebank import read_treebank
from lightning_modules.data.readers.workbook import read_workbook

DELIMITED = {".tsv", ".csv", ".tab", ".psv"}
JSON = {".jsonl", ".ndjson", ".json"}
COLUMNAR = {".parquet", ".pq", ".arrow", ".feather"}
WORKBOOK = {".xlsx", ".xlsm"}
TREES = {".ptb", ".mrg"}
BOTH_SIDES = DELIMITED | JSON | COLUMNAR | WORKBOOK | TREES | {".tmx"}
"""Suffixes of files that hold whole pairs."""
SGML = {".sgm", ".sgml", ".xml"}
PLAIN = {".txt", ".text"}
"""These may be one side or a table."""
UNREADABLE = {".xls", ".ods", ".zip", ".tar", ".tgz", ".zst"}
"""Not passed over in silence: reading them says what to do."""


def read_file(path: Path, suffix: str, reading: Reading) -> Iterator[Record]:
    """Goes by content where that is plain, and otherwise by `suffix`."""
    head = read_head(path)[:1024]
    text = head.decode("ascii", "ignore").replace("\0", "").lstrip()  # of any encoding
    if suffix in COLUMNAR or head.startswith((b"PAR1\x15", b"ARROW1\0")):
        return read_columnar(path, reading)
    if suffix in WORKBOOK:
        return read_workbook(path, reading)
    if suffix in TREES:
        return read_treebank(path, reading)
    if suffix == ".tmx" or text.startswith(("<?xml", "<tmx", "<!DOCTYPE tmx")):
        from lightning_modules.data.readers.tmx import read_tmx  # xml.sax imports urllib

        return read_tmx(path, reading)
    if suffix in JSON or re.match(r'\{\s*"[^"\t]*"\s*:', text):
        return read_json(path, reading)
    return read_delimited(path, reading)
