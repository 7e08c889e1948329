"""Which encoding from before Unicode a text is in."""

import re

SAMPLE_BYTES = 100_000

_WESTERN_ALPHABETS = ("àâæçéèêëîïôœùûüÿ", "äöüßé", "áéíñóúüç", "áàâãçéêíóôõúü", "àèéìòù", "æøåäöé")
_WESTERN_SIGNS = set("\xa0\xad€£¥¢§©®™°±²³µ·¼½¾×÷«»‘’“”„–—…•¡¿ºª´")
# What another script looks like when read as Western: long runs, or signs in the middle of words.
_GARBLED = re.compile(r"[^\x00-\x7f\xa0]{4}|[^\W\d][£¥¢§©®±³¼½¾×÷«»“”„•¡¿ºª][^\W\d]")


def guess_encoding(data: bytes) -> str | None:
    # Lines of ASCII say nothing, and a long table may have its one accent at the very end.
    sample = b"\n".join(line for line in data.splitlines() if not line.isascii())
    if _reads_as_western(sample[:SAMPLE_BYTES].decode("cp1252", "replace")):
        return "cp1252"
    import charset_normalizer

    best = charset_normalizer.from_bytes(data).best()
    return best.encoding if best else None


def _reads_as_western(text: str) -> bool:
    """Detectors take a lone £ or é for Polish or Hebrew, though Windows-1252 is by far the likeliest."""
    letters = {character for character in text.lower() if not character.isascii()} - _WESTERN_SIGNS
    return any(letters <= set(alphabet) for alphabet in _WESTERN_ALPHABETS) and not _GARBLED.search(text)
