"""Keeping a long-lived process small and its garbage collector quiet."""

import gc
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


def slim_down(role: str) -> None:
    # Each loads these if they are installed, for features that we do not use: coloured tracebacks, OCSP,
    # Redis's own metrics, a command line. That comes to about 10 MB in each process.
    import_without_extras("structlog", ("rich",))
    import_without_extras("redis", ("cryptography", "opentelemetry"))
    if role == "bot":
        import_without_extras("httpx", ("click",))
    # By default a crowd of waiting runs is searched for garbage again and again.
    gc.set_threshold(20_000)
