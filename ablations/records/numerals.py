"""Numbers that remember how a study spelled them, since a program gets its arguments as typed."""

from typing import Any


class TypedFloat(float):
    text: str


class TypedInt(int):
    text: str


class Numeral(str):
    """A number's text, which needs no quotes. As a setting, it differs from other spellings."""

    @property
    def number(self) -> int | float:
        return int(self.replace("_", "")) if self.strip("+-_0123456789") == "" else float(self)


def with_text(number: int | float, text: str) -> int | float:
    if text == repr(number):
        return number
    typed = TypedInt(number) if isinstance(number, int) else TypedFloat(number)
    typed.text = text
    return typed


def typed_text(value: Any) -> str | None:
    """None for any other value, and for a number that was typed as Python prints it."""
    return value.text if isinstance(value, TypedFloat | TypedInt) else None
