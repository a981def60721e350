"""Recognise the dye that a label, a wavelength or a file name refers to."""

import re

# Dye names are found anywhere. Wavelengths and colours count only as separate words.
_WORD = r"(?<![a-z\d])(?:{})(?![a-z\d])"
_PATTERNS = {
    "Cy3": r"(?:cy|hy|cyanine?)[ _-]?3(?!\d)|alexa\D{0,7}(?:532|546|555)|"
    + _WORD.format("w?(?:532|543)(?:nm)?|green"),
    "Cy5": r"(?:cy|hy|cyanine?)[ _-]?5(?!\d)|alexa\D{0,7}(?:633|647|660)|"
    + _WORD.format("w?(?:633|635)(?:nm)?|red"),
}


def identify_dye(text: str) -> str | None:
    """Return "Cy3" or "Cy5" if `text` refers to that dye, or its equivalent, alone."""
    dyes = [dye for dye, pattern in _PATTERNS.items() if re.search(pattern, text, re.IGNORECASE)]
    return dyes[0] if len(dyes) == 1 else None


def remove_dye(text: str) -> str:
    """Return `text` without its references to a dye: 'slide1_Cy3' becomes 'slide1'."""
    pattern = rf"(?i)(,? label+ed with)?[ ._-]?\(?(?:{'|'.join(_PATTERNS.values())})\)?"
    return re.sub(pattern, "", text).strip(" ._-") or text
