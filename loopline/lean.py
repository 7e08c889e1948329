"""Keeping a long-lived process small and its garbage collector quiet."""

import gc

from loopline_core.imports import import_without_extras


def slim_down() -> None:
    # For coloured tracebacks, OCSP and Redis's own metrics: about 10 MB in each process.
    import_without_extras("structlog", ("rich",))
    import_without_extras("redis", ("cryptography", "opentelemetry"))
    # By default a crowd of waiting runs is searched for garbage again and again.
    gc.set_threshold(20_000)
