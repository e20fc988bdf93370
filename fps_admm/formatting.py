"""Text formatting that the plots, the terminal output and the result files share."""

import re

MIN_PRINTED_RATIO = 1e-5
# The complement of the Char production of XML 1.0: control characters, surrogates, U+FFFE, U+FFFF.
_INVALID_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def format_percent(ratio: float | None) -> str:
    """Return ``ratio`` as a percentage: one decimal, or two significant digits below 1%."""
    if ratio is None:
        return "-"
    if 0 < ratio < MIN_PRINTED_RATIO:
        return f"<{100 * MIN_PRINTED_RATIO:g}%"
    if ratio == 0:
        return "0%"
    return f"{ratio:.1%}" if abs(ratio) >= 0.01 else f"{100 * ratio:#.2g}%"


def replace_invalid_characters(text: str) -> str:
    """Return ``text`` with U+FFFD for each character that XML, and so xlsx and SVG, forbids."""
    return _INVALID_CHARACTERS.sub("\ufffd", text)
