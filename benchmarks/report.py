"""The table of goals, and the chart."""

from collections import defaultdict
from collections.abc import Mapping
from math import isnan, nan

Results = Mapping[str, Mapping[str, float]]
LABELS = {
    "turn_ms": ("Message to answer, median", "ms"),
    "crowd_s": ("1,000 chats at once, 2 s model", "s"),
    "crowd_mb": ("Peak memory in that crowd", "MB"),
    "cpu_ms": ("CPU per turn in that crowd", "ms"),
    "working_cpu_ms": ("CPU for a working turn", "ms"),
    "working_crowd_s": ("300 working turns at once", "s"),
    "idle_mb": ("Idle memory", "MB"),
    "request_bytes": ('Model request for "hi"', "B"),
    "throng_s": ("10,000 chats at once, all answered", "s"),
    "aged_ms": ("A turn after 1,000 earlier turns", "ms"),
    "full_ms": ("A turn beside 100,000 sessions and 10,000 cards", "ms"),
    "stream_2000_ms": ("CPU for a streamed answer of 2,000 tokens", "ms"),
}
CHARTED = ("turn_ms", "crowd_s", "working_cpu_ms", "idle_mb")
# Four times the tokens, and a quarter more for noise. A quadratic cost would give sixteen.
LINEAR = 5
COLOURS = {"loopline": "#2563eb", "nanobot": "#6b7280", "langgraph": "#9ca3af", "relay": "#d1d5db"}


def number(value: float, unit: str = "") -> str:
    return "–" if isnan(value) else f"{value:,.{0 if value >= 100 else 1}f} {unit}".strip()


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def table(results: Results) -> str:
    ours, peer, graph, floor = (defaultdict(lambda: nan, results.get(name, {})) for name in COLOURS)

    def goal(words: str, value: float, unit: str, met: bool) -> str:
        return f"{words}: " + (
            "not measured" if isnan(value) else f"{number(value, unit)}, {'met' if met else '**missed**'}"
        )

    def lead(name: str, least: float) -> str:
        ratio = peer[name] / ours[name]
        return goal(f"nanobot takes {least}× or more", ratio, "×", ratio >= least)

    def within(name: str, base: float, most: float, of: str) -> str:
        return goal(f"within {most:g}× {of}", ours[name] / base, "×", ours[name] / base <= most)

    def at_most(name: str, most: float, unit: str) -> str:
        return goal(f"{most:,} {unit} at most", ours[name], unit, ours[name] <= most)

    goals = {
        "turn_ms": [lead("turn_ms", 15), within("turn_ms", floor["turn_ms"], 5, "the relay")],
        "crowd_s": [lead("crowd_s", 20), within("crowd_s", floor["crowd_s"], 2, "the relay")],
        "crowd_mb": [at_most("crowd_mb", 300, "MB")],
        "cpu_ms": [lead("cpu_ms", 15)],
        "working_cpu_ms": [within("working_cpu_ms", floor["working_cpu_ms"], 6, "the relay")],
        "working_crowd_s": [],
        "idle_mb": [at_most("idle_mb", 190, "MB")],
        "request_bytes": [at_most("request_bytes", 7000, "B")],
        "throng_s": [within("throng_s", ours["crowd_s"], 12, "1,000 chats")],
        "aged_ms": [within("aged_ms", ours["fresh_ms"], 2, "a fresh one")],
        "full_ms": [within("full_ms", ours["turn_ms"], 2, "a fresh one")],
        "stream_2000_ms": [within("stream_2000_ms", ours["stream_500_ms"], LINEAR, "that of 500 tokens")],
    }
    lines = [
        "| Measure | Loopline | nanobot | LangGraph | Relay | Goal, and how it stands |",
        "|---" * 6 + "|",
    ]
    for name, verdicts in goals.items():
        label, unit = LABELS[name]
        cells = [number(each[name], unit) for each in (ours, peer, graph, floor)]
        lines.append(f"| {' | '.join([label, *cells, '; '.join(verdicts)])} |")
    return "\n".join(lines).replace(" ×", "×")


def chart(results: Results) -> str:
    """Four small bar charts as SVG, each on its own linear scale from zero."""
    shapes = ['<rect width="760" height="298" fill="white"/>']
    for index, name in enumerate(CHARTED):
        label, unit = LABELS[name]
        left, top = 20 + index % 2 * 380, 28 + index // 2 * 144
        values = {subject: results[subject][name] for subject in COLOURS if name in results.get(subject, {})}
        shapes.append(f'<text x="{left}" y="{top}" font-weight="bold">{label}</text>')
        for row, (subject, value) in enumerate(values.items()):
            y, width = top + 12 + row * 24, max(210 * value / max(values.values()), 1)
            shapes += [
                f'<text x="{left}" y="{y + 14}">{subject}</text>',
                f'<rect x="{left + 70}" y="{y}" width="{width:.0f}" height="18" fill="{COLOURS[subject]}"/>',
                f'<text x="{left + 76 + width:.0f}" y="{y + 14}">{number(value, unit)}</text>',
            ]
    size = 'viewBox="0 0 760 298" font-family="sans-serif" font-size="13"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size}>'
    return "\n".join([head, *shapes, "</svg>\n"])
