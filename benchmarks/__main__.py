"""Loopline beside a relay that stores nothing and beside nanobot and LangGraph, in one run.

See docs/design/performance.md.
"""

import argparse
import json
import os
import platform
import subprocess
import sys
from pathlib import Path
from statistics import median

import uvloop

from benchmarks import (
    audit,
    console,
    decisions,
    idle,
    isolation,
    langgraph,
    measures,
    memory,
    nanobot,
    prefix,
    release,
    report,
    sleepers,
    triggers,
)
from benchmarks.measures import Figures
from benchmarks.stage import staged
from loopline_core.programs import find_store_server

# Measures with no subject to compare. Each gives its own table.
PARTS = {
    "prefix": prefix.report,
    "memory": memory.report,
    "idle": idle.report,
    "rules": decisions.report,
    "audit": audit.report,
    "console": console.report,
    "triggers": triggers.acknowledging,
    "storm": triggers.storms,
    "sleepers": sleepers.report,
}
PEERS = {"nanobot": nanobot, "langgraph": langgraph}


async def measure(subject: str, at_scale: bool) -> Figures:
    async with staged(subject) as stage:
        figures = await measures.idle(stage)
        figures["turn_ms"] = await measures.turn_ms(stage)
        figures |= await measures.crowd(stage, 1000)
        if subject == "loopline" and at_scale:
            figures["throng_s"] = (await measures.crowd(stage, 10_000))["crowd_s"]
            figures |= await measures.after_many_turns(stage, 1000)
            for tokens in (500, 2000):
                figures[f"stream_{tokens}_ms"] = await measures.streaming_cpu_ms(stage, tokens)
            await measures.fill_store(stage, sessions=100_000, cards=10_000)
            figures["full_ms"] = await measures.turn_ms(stage)
    # nanobot takes no tool written as a function.
    if subject != "nanobot":
        async with staged(subject, tools=True) as stage:
            figures |= await measures.working_turns(stage, 300)
    return figures


async def run(subjects: list[str], repeats: int, at_scale: bool) -> dict[str, Figures]:
    samples: dict[str, list[Figures]] = {subject: [] for subject in subjects}
    for _ in range(repeats):
        for subject in list(samples):
            try:
                samples[subject].append(await measure(subject, at_scale))
            except (RuntimeError, TimeoutError, AssertionError) as error:
                if subject not in PEERS:
                    raise
                print(f"{subject} could not be measured, so it is left out: {error}")
                del samples[subject]
            else:
                rounded = {name: round(value, 2) for name, value in samples[subject][-1].items()}
                print(subject, json.dumps(rounded), flush=True)
    return {
        subject: {name: median(each.get(name, 0) for each in taken) for name in taken[0]}
        for subject, taken in samples.items()
    }


def isolate(subjects: list[str]) -> list[str]:
    """Install the peers, and then leave the network. Gives the subjects that can be measured."""
    peers, left_out = [name for name in subjects if name in PEERS], {}
    for name in peers:
        try:
            PEERS[name].install()
        except (subprocess.CalledProcessError, StopIteration) as error:
            left_out[name] = f"it could not be installed ({error!r})"
    if not isolation.keep_to_loopback():
        left_out |= dict.fromkeys(peers, "this user may not make the network namespace that confines it")
    for name, why in left_out.items():
        print(f"{name} is left out: {why}")
    return [name for name in subjects if name not in left_out]


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--subjects", nargs="+", choices=list(report.COLOURS), default=list(report.COLOURS))
    parser.add_argument("--quick", action="store_true", help="leave out the measures at scale")
    parser.add_argument("--only", nargs="+", choices=list(PARTS), help="take just these measures")
    parser.add_argument("--release", type=Path, help="just compare with the Loopline in this checkout")
    parser.add_argument("--chart", type=Path, help="write an SVG here")
    arguments = parser.parse_args()
    if sys.platform != "linux":
        parser.error("the benchmark reads memory and CPU from Linux's /proc")
    subjects = [] if arguments.only or arguments.release else arguments.subjects
    server = subprocess.run([find_store_server(), "--version"], capture_output=True, text=True).stdout
    subjects = isolate(subjects)
    isolation.adopt_orphans()
    isolation.allow_many_sockets()
    print(
        f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {server.strip()}"
    )
    if subjects:
        results = uvloop.run(run(subjects, arguments.repeats, not arguments.quick))
        print(f"\nMedians of {arguments.repeats}:\n\n{report.table(results)}")
        if arguments.chart:
            arguments.chart.write_text(report.chart(results))
    if arguments.release:
        print(f"\n{uvloop.run(release.report(arguments.release))}")
    for name in arguments.only or (() if arguments.quick or arguments.release else PARTS):
        print(f"\n{uvloop.run(PARTS[name]())}")


main()
