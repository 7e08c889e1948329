"""Telling an address that the model was given from one that it composed, and that may carry data out."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import unquote

from loopline_core import marks
from loopline_core.transcript import Entry
from worker.outside.reading import given_by_hooks, is_own_tool

if TYPE_CHECKING:
    from worker.runs.run import Run

_CHARACTER = r"[^\s<>()\[\]\"`|\\，。、；：！？（）「」【】“”«»‘…]"
_PATH = rf"(?:{_CHARACTER}|\({_CHARACTER}*\)|\[\w*\])"
# People leave the scheme out. Any match is a piece of the text as it stands, so a loose one does no harm.
ADDRESS = re.compile(
    rf"https?://(?:\[[0-9a-f:.]+\])?{_PATH}+|(?<![\w.@/-])[\w-]{{1,63}}(?:\.[\w-]{{1,63}})+(?::\d+)?(?:[/?#]{_PATH}*)?",
    re.IGNORECASE,
)
PUNCTUATION = ".,;:!?*_~'’"


def identity(address: str) -> str:
    """Without its scheme, its host's case and a last slash. Any freer spelling could encode data."""
    host, *rest = re.split(r"(?=[/?#])", re.sub(r"^https?://", "", address.strip(), flags=re.I), maxsplit=1)
    return (host.lower() + "".join(rest)).removesuffix("/")


def addresses_in(text: str) -> Iterator[str]:
    """Each as it stands, without the punctuation that may end its sentence, and without its anchor."""
    for reading in dict.fromkeys((text, _unescaped(text))):
        for found in ADDRESS.findall(reading):
            yield from dict.fromkeys((found, found.rstrip(PUNCTUATION), found.partition("#")[0]))


def _unescaped(text: str) -> str:
    """As feeds and JSON write an address."""
    return re.sub(r"&amp;|&#0?38;|\\u0026", "&", text).replace("\\/", "/")


class Given:
    """The addresses that a person typed, that stand whole in a result, or that the model wrote while it had
    read nothing from outside."""

    def __init__(self, run: Run, entries: Sequence[Entry] | None = None) -> None:
        """In these entries, or else the run's transcript."""
        self._texts = [*given_by_hooks(run)] if entries is None else []
        self._composed: list[str] = []
        self._found: dict[int, set[str]] = {}
        entries, is_marked = run.transcript if entries is None else entries, False
        for entry, own in zip(entries, marks.of_each(entries, partial(is_own_tool, run)), strict=True):
            is_marked = is_marked or bool(own)
            if entry.links is not None:
                self._texts.append(" ".join(entry.links))
            elif entry.role in ("user", "tool"):
                self._texts.append(f"{entry.text}\n{entry.context}")
            if entry.role == "assistant":
                words = "\n".join([entry.text, *(_values(call.arguments) for call in entry.calls)])
                (self._composed if is_marked else self._texts).append(words)

    def __contains__(self, address: str) -> bool:
        wanted = identity(address)
        host = _host(wanted)
        for at, text in enumerate(self._texts):
            if at not in self._found and host in text.lower():
                self._found[at] = set(map(identity, addresses_in(text)))
            if wanted in self._found.get(at, ()):
                return True
        return False

    def among(self, text: str) -> tuple[str, ...]:
        """The given addresses in a text that the model wrote, to store with it wherever it goes next."""
        return tuple(each for each in dict.fromkeys(addresses_in(text)) if each in self)

    def composed_in(self, arguments: str) -> set[str]:
        """A call's addresses that were not given, each in its `plain` form."""
        values = _values(arguments)
        return {
            plain(each)
            for each in addresses_in(f"{values}\n{unquote(values)}")
            if each not in self and each.rstrip(PUNCTUATION) not in self
        }

    def without_echoes(self, result: str, arguments: str) -> tuple[str, ...] | None:
        """A result's addresses, if it repeats one that the model composed. None if all of them count."""
        composed = unquote("\n".join([*self._composed, _values(arguments)]))
        composed = f"{composed}\n{_unescaped(composed)}".casefold()
        found = list(dict.fromkeys(addresses_in(result)))
        echoes = {
            each for each in found if unquote(identity(each)).casefold() in composed and each not in self
        }
        # "x.org/a." is new if the model wrote "x.org/a", and leads to the same place.
        kept = tuple(each for each in found if not {each, each.rstrip(PUNCTUATION)} & echoes)
        return kept if echoes else None

    def without_derived(self, result: str, arguments: str) -> tuple[str, ...] | None:
        """As `without_echoes`, for a tool that may add to what the model wrote, or join its arguments.

        A new address does not count if this call named its host, or if it goes on from a composed one.
        """
        kept = self.without_echoes(result, arguments)
        found = list(dict.fromkeys(addresses_in(result)) if kept is None else kept)
        hosts = {_host(plain(each)) for each in addresses_in(unquote(_values(arguments)))}
        written = {each for text in self._composed for each in addresses_in(unquote(text))}
        stems = tuple(plain(each) for each in written if has_path(plain(each)) and each not in self)
        own = tuple(
            each
            for each in found
            if not (_host(plain(each)) in hosts or plain(each).startswith(stems)) or each in self
        )
        return kept if len(own) == len(found) else own


def plain(address: str) -> str:
    return unquote(identity(address)).casefold()


def has_path(address: str) -> bool:
    return address != _host(address)


def _host(address: str) -> str:
    return re.split("[/?#]", address)[0]


def _values(arguments: str) -> str:
    """With JSON's escapes undone."""
    escapes = r"\\(?:u([0-9a-fA-F]{4})|(.))"
    return re.sub(
        escapes, lambda m: chr(int(m[1], 16)) if m[1] else m[2] if m[2] in '/\\"' else " ", arguments
    )
