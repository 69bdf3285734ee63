"""Any text as LaTeX that compiles with no package and prints as itself."""

import unicodedata

from ablations.report.printable import printable

SPECIALS = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    # After a line break, these would be read as its arguments.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "–": "--",
    "—": "---",
    "†": r"\dag{}",
    "…": r"\dots{}",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "ł": r"\l{}",
    "æ": r"\ae{}",
    "œ": r"\oe{}",
}
MATH = {
    "±": r"\pm", "×": r"\times", "−": "-", "·": r"\cdot", "√": r"\surd", "≤": r"\leq",
    "≥": r"\geq", "≈": r"\approx", "→": r"\rightarrow", "²": "^2", "Δ": r"\Delta",
    "α": r"\alpha", "β": r"\beta", "γ": r"\gamma", "δ": r"\delta", "ε": r"\varepsilon",
    "η": r"\eta", "θ": r"\theta", "λ": r"\lambda", "μ": r"\mu", "π": r"\pi", "ρ": r"\rho",
    "σ": r"\sigma", "τ": r"\tau",
}  # fmt: skip
ACCENTS = {
    "\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0304": "=", "\u0306": "u",
    "\u0307": ".", "\u0308": '"', "\u030a": "r", "\u030b": "H", "\u030c": "v", "\u0327": "c",
}  # fmt: skip


def escape(text: str) -> str:
    text = unicodedata.normalize("NFC", printable(text))
    return "".join(
        "-{}" if character == following == "-" else _character(character)
        for character, following in zip(text, text[1:] + " ", strict=False)
    )


def _character(character: str) -> str:
    if character in SPECIALS:
        return SPECIALS[character]
    if character in MATH:
        return f"${MATH[character]}$"
    if character.isascii():
        return character
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in ACCENTS:
        return f"\\{ACCENTS[marks[0]]}{{{letter}}}"
    # pdfLaTeX stops at a character that it has no font for; the Unicode engines take it.
    return rf"\ifdefined\Umathchar {character}\else(U+{ord(character):04X})\allowbreak\fi{{}}"
