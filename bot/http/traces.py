"""Joining a run to its caller's trace."""

from starlette.datastructures import Headers

from loopline_core.messages import RuntimeMessage

W3C_HEADERS = ("traceparent", "tracestate")
LONGEST = 512


def traced(message: RuntimeMessage, headers: Headers) -> RuntimeMessage:
    """The tracer reads the values, and begins a new trace if they are malformed."""
    trace = {name: value for name in W3C_HEADERS if 0 < len(value := headers.get(name, "")) <= LONGEST}
    return message.but(trace=trace) if trace else message
