"""What older recipes do to text before BPE, in Multi30k's own order."""

from collections.abc import Callable

from lightning_modules.data.config import DataConfig
from lightning_modules.data.readers.languages import language_code
from lightning_modules.data.text import normalize


def preprocessor(config: DataConfig, language: str) -> Callable[[str], str]:
    """For normalized text, which stays so."""
    cased = (lambda text: normalize(text.lower())) if config.lowercase else str
    if not config.moses:
        return cased
    from sacremoses import MosesPunctNormalizer, MosesTokenizer

    code = language_code(language)
    unify, split = MosesPunctNormalizer(code).normalize, MosesTokenizer(code).tokenize
    # Moses drops control characters, and a line of nothing else must not become empty.
    return lambda text: normalize(" ".join(split(unify(cased(text)), escape=False))) or text
