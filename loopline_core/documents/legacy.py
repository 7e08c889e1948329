"""Which encoding from before Unicode a text is in."""

import codecs
import re

SAMPLE_BYTES = 100_000

# Rarer ones win on short texts by chance more often than they are right.
_IN_USE = (
    *(f"cp{number}" for number in (*range(1250, 1259), 850, 866, 874, 932, 949)),
    *("koi8-r", "iso8859-2", "mac_roman", "gb18030", "big5hkscs", "euc_jis_2004"),
)
# The last holds the letters that the Central European code page has in the same places.
_WESTERN_ALPHABETS = (
    "àâæçéèêëîïôœùûüÿ",
    "äöüßé",
    "áéíñóúüç",
    "áàâãçéêíóôõúü",
    "àèéìòù",
    "æøåäöé",
    "áâäçéëíîóôöúüß",
)
_WESTERN_SIGNS = set("\xa0\xad€£¥¢§©®™°±²³µ·¼½¾×÷«»‘’“”„–—…•¡¿ºª´")
# What another script looks like when read as Western: long runs, or signs in the middle of words.
_GARBLED = re.compile(r"[^\x00-\x7f\xa0]{4}|[^\W\d][£¥¢§©®±³¼½¾×÷«»“”„•¡¿ºª][^\W\d]")


def guess_encoding(data: bytes) -> str | None:
    # Lines of ASCII say nothing, and a long table may have its one accent at the very end.
    sample = b"\n".join(line for line in data.splitlines() if not line.isascii())[:SAMPLE_BYTES]
    sample = sample.replace(b"\x1b", b"")  # The detector takes a log's colour codes for binary data.
    western = sample.decode("cp1252", "replace")
    if _reads_as_western(western):
        return "cp1252"
    import chardet

    guess = chardet.detect(sample, include_encodings=_IN_USE, prefer_superset=True)["encoding"]
    encoding = guess and codecs.lookup(guess).name
    # Turkish differs from Western in just the places of three Icelandic letters.
    turkish = re.search("[ýþðÝÞÐ]", western) and not re.search("[áéíóúæ]", western)
    return "cp1254" if encoding == "cp1252" and turkish else encoding


def _reads_as_western(text: str) -> bool:
    """Detectors take a lone £ or é for Polish or Hebrew, though Windows-1252 is by far the likeliest."""
    letters = {character for character in text.lower() if not character.isascii()} - _WESTERN_SIGNS
    return any(letters <= set(alphabet) for alphabet in _WESTERN_ALPHABETS) and not _GARBLED.search(text)
