"""Translation memories in TMX, any version."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from html.entities import html5
from pathlib import Path
from xml.sax import SAXParseException
from xml.sax.handler import ContentHandler
from xml.sax.xmlreader import AttributesImpl

from defusedxml import DefusedXmlException
from defusedxml.expatreader import DefusedExpatParser

from lightning_modules.data.readers import limits
from lightning_modules.data.readers.files import read_head
from lightning_modules.data.readers.languages import closeness, find_side, language_of
from lightning_modules.data.readers.lines import TextFile, open_text
from lightning_modules.data.readers.records import NumberedPair, Reading, Tally, languages_needed
from lightning_modules.errors import InputError

# These hold the original document's formatting codes, not text.
_CODES = {"bpt", "ept", "it", "ph", "ut"}
_LINE_BREAK = re.compile(r"<br\b|\\(line|par|tab)\b", re.IGNORECASE)
_DECLARED = re.compile(
    rb"(?i)<\?xml[^>]*encoding=[\"']((iso|windows|cp|latin|koi|shift|euc|gb|big5|mac)[\w.-]*)"
)


@dataclass
class _Unit:
    line: int
    languages: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)


def read_tmx(path: Path, reading: Reading) -> Iterator[NumberedPair]:
    file = _open(path, reading)
    languages = reading.languages or _infer_languages(file, reading)
    seen: set[str] = set()
    doubled, complete = Tally(), False
    for unit in _Parser(file).units():
        seen.update(unit.languages[: 50 - len(seen)])
        fits = [find_side(unit.languages, side, languages) for side in (0, 1)]
        if any(len(found) > 1 for found in fits):
            doubled.add(unit.line)
        if fits[0] == fits[1]:
            fits[1] = []
        complete = complete or all(fits)
        source, target = (unit.texts[found[0]] if found else "" for found in fits)
        yield NumberedPair(unit.line, source, target)
    if not complete:
        raise InputError(
            f"{path}: no unit has both {' and '.join(languages)}. "
            f"Its languages are: {', '.join(sorted(seen)) or 'none'}."
        )
    if doubled:
        reading.note(f"{path.name}: took the first of a language's several variants ({doubled}).")


def _open(path: Path, reading: Reading) -> TextFile:
    """A declaration is believed only where the bytes aren't plainly Unicode: editors leave it."""
    if match := _DECLARED.match(read_head(path)):
        with suppress(LookupError):
            name = codecs.lookup(match[1].decode()).name
            reading = replace(reading, encoding="cp1252" if name == "iso8859-1" else name)
    return open_text(path, reading)


def _infer_languages(file: TextFile, reading: Reading) -> tuple[str, str]:
    parser = _Parser(file)
    labels = dict.fromkeys(label for unit in parser.units() for label in unit.languages)
    found = list(dict.fromkeys(language_of(label) or label for label in labels))
    sources = [tag for tag in found if closeness(tag, parser.source_language)]
    if len(found) < 2:
        raise InputError(f"{file.path} has no units in two languages.")
    if len(found) > 2 or len(sources) != 1:
        raise languages_needed(file.path, found[:50])
    found.remove(sources[0])
    return reading.adopt_languages((sources[0], found[0]), f"srclang in {file.path.name}")


class _Parser(ContentHandler):
    def __init__(self, file: TextFile) -> None:
        super().__init__()
        self.file = file
        self.source_language = ""
        # The DTD that many memories name is then skipped, not fetched. Entities stay forbidden.
        self._expat = DefusedExpatParser(forbid_external=False)
        self._expat.setContentHandler(self)
        self._open: list[str] = []
        self._unit: _Unit | None = None
        self._finished: list[_Unit] = []
        self._since_unit = 0
        self._code = ""

    def units(self) -> Iterator[_Unit]:
        try:
            for index, text in enumerate(self.file.chunks()):
                self._expat.feed(text if index else text.lstrip("\ufeff \t\r\n"))
                self._since_unit += len(text)
                if self._since_unit > 2 * limits.LINE_CHARACTERS:
                    raise self._error(
                        f"a unit is over the limit of {limits.LINE_CHARACTERS:,} characters"
                    )
                yield from self._finished
                self._finished.clear()
            self._expat.close()
        except SAXParseException as error:
            raise InputError(
                f"{self.file.path}:{error.getLineNumber()}: the XML is cut off or not well formed "
                f"({error.getMessage()})."
            ) from None
        except DefusedXmlException:
            raise self._error("declares an XML entity, which is not allowed") from None
        yield from self._finished

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        name = name.rpartition(":")[2].lower()
        attributes = {key.lower(): value for key, value in attrs.items()}
        if not self._open and name != "tmx":
            raise self._error(f"the root element is <{name}>, so this is not TMX")
        if len(self._open) >= limits.NESTING:
            raise self._error(f"elements nest deeper than the limit of {limits.NESTING}")
        self._open.append(name)
        if name == "header":
            self.source_language = attributes.get("srclang", "")
        elif name == "tu":
            if self._unit:
                raise self._error("a <tu> is inside another")
            self._unit = _Unit(self._expat.getLineNumber() or 1)
        elif name == "tuv" and self._unit:
            self._unit.languages.append(attributes.get("xml:lang") or attributes.get("lang", ""))
            self._unit.texts.append("")

    def endElement(self, name: str) -> None:
        if self._open.pop() == "tu" and self._unit:
            self._finished.append(self._unit)
            self._unit, self._since_unit = None, 0

    def characters(self, content: str) -> None:
        if "seg" in self._open and "tuv" in self._open and self._unit and self._unit.texts:
            if _CODES.isdisjoint(self._open):
                self._code = ""
                self._unit.texts[-1] += content
            else:
                self._code = self._code[-10:] + content
                if _LINE_BREAK.search(self._code):
                    self._code = ""
                    self._unit.texts[-1] += " "

    def skippedEntity(self, name: str) -> None:
        """Beside a DTD that is not read, the parser would drop `&nbsp;` without a word."""
        if f"{name};" not in html5:
            raise self._error(f"the entity &{name}; is not defined")
        self.characters(html5[f"{name};"])

    def _error(self, cause: str) -> InputError:
        return InputError(f"{self.file.path}:{self._expat.getLineNumber()}: {cause}.")
