"""Some libraries load others if they are installed, for features that we do not use."""

import importlib
import sys


def import_without_extras(library: str, extras: tuple[str, ...]) -> None:
    """Import a library as if these were not installed. Anyone may still import them afterwards."""
    hidden = [name for name in extras if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        importlib.import_module(library)
    finally:
        for name in hidden:
            del sys.modules[name]
