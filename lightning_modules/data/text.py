"""The one form that all text takes on reading. Run ids depend on it."""

import unicodedata


def normalize(text: str) -> str:
    """NFC, without byte-order marks, with each run of white space as one space."""
    return " ".join(unicodedata.normalize("NFC", text.replace("\ufeff", "")).split())
