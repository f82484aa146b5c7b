"""Windows's rules for names and for PowerShell's commands. They are only text, so any system can test them."""

import re
from collections.abc import Iterable

# A forbidden sign becomes its full-width form, and a control character its picture, so that a name stays readable.
_STAND_INS = {ord(sign): ord(sign) + 0xFEE0 for sign in '<>:"\\|?*'} | {code: 0x2400 + code for code in range(32)}
_STAND_INS |= {0xDC00 + byte: byte for byte in range(0x80, 0x100)}  # A byte that is not UTF-8 is read as Latin-1.
_LAST_STAND_INS = {".": "\N{FULLWIDTH FULL STOP}", " ": "\N{SYMBOL FOR SPACE}"}  # Windows drops these from the end.
_DEVICE = re.compile(r"^(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(?:COM|LPT)[0-9¹²³])(?= *(?:\.|\Z))", re.IGNORECASE)

# PowerShell splits a word like -a.b in two.
_BARE_WORD = re.compile(r"--?[a-z][a-z-]*(=[\w-]+)?|[\w./\\][\w./\\:=+-]*", re.ASCII)
_SINGLE_QUOTE = re.compile("['\u2018-\u201b]")  # It takes curly quotes for straight ones.


def safe_name(name: str) -> str:
    return "/".join(_safe_part(part) for part in name.split("/"))


def _safe_part(part: str) -> str:
    part = _DEVICE.sub(r"\1_", part.translate(_STAND_INS))
    return part[:-1] + _LAST_STAND_INS.get(part[-1:], part[-1:])


def quote(words: Iterable[str]) -> str:
    return " ".join(word if _BARE_WORD.fullmatch(word) else _quoted(word) for word in words)


def _quoted(word: str) -> str:
    return "'" + _SINGLE_QUOTE.sub(r"\g<0>\g<0>", word) + "'"
