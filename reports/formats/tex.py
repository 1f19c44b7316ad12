"""Any text as LaTeX that compiles under every engine, with no package."""

import re
import unicodedata


class Tex(str):
    """Text that is already LaTeX, and must not be escaped again."""


_MATH = {
    "−": "-",
    "<": "<",
    ">": ">",
    "|": "|",
    "↑": r"\uparrow",
    "↓": r"\downarrow",
    "×": r"\times",
    "±": r"\pm",
    "≤": r"\leq",
    "≥": r"\geq",
    "·": r"\cdot",
    "Δ": r"\Delta",
    "Σ": r"\Sigma",
    "√": r"\surd",
    "α": r"\alpha",
    "κ": r"\kappa",
    "μ": r"\mu",
    "\\": r"\backslash",
    "{": r"\{",
    "}": r"\}",
    "°": r"^\circ",
    "$": r"\mathdollar",
}
_SIGNS = {
    **{sign: rf"\ensuremath{{{command}}}" for sign, command in _MATH.items()},
    **{sign: f"\\{sign}" for sign in "%&#_"},
    **{sign: f"\\{sign}{{}}" for sign in "^~`"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # or a line break before them would take them for its arguments
    **dict(zip('–—…“”"‘’', ["--", "---", r"\dots{}", "{``}", "''", "''", "{`}", "'"], strict=True)),
    **{sign: f"\\{name}{{}}" for sign, name in zip("ßøØłŁæı", ["ss", "o", "O", "l", "L", "ae", "i"], strict=True)},
}
_MARKS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_ACCENTS = dict(zip(_MARKS, "`'^~=u.\"rHvc", strict=True))


def _character(character: str) -> str:
    if character in _SIGNS:
        return _SIGNS[character]
    if not character.isprintable():
        return f"{{[}}U+{ord(character):04X}{{]}}"
    if character.isascii():
        return character
    base, *marks = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    return rf"\medchar{{{ord(character):04X}}}{{{character}}}"


def tex(value: object) -> Tex:
    """Escape text for LaTeX. Characters beyond Latin go through \\medchar, from templates/preamble.tex.j2."""
    if isinstance(value, Tex):
        return value
    text = unicodedata.normalize("NFC", re.sub(r"\s+", " ", str(value)))
    text = re.sub(r'(?<![^\s(\[])"', "“", text)
    pieces = re.split(r"(?<=-)(?=-)", text)  # two hyphens are no dash
    return Tex("{}".join("".join(map(_character, piece)) for piece in pieces))
