"""`make chaos`. The seed fixes the traffic and the order of the faults, but not how processes interleave."""

import argparse
import logging
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import uvloop

from tests.system.chaos.breakages import BREAKAGES
from tests.system.chaos.run import run_chaos
from tests.system.chaos.stages import SHARES
from tests.system.chaos.stores import STORES


def positive(text):
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("give 1 or more")
    return number


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.system.chaos",
        description="Break a running Loopline at random, and check its promises from the outside.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("--seed", type=int, default=1, help="of the traffic and the faults")
    parser.add_argument("--messages", type=positive, default=10_000, help="at least this many")
    parser.add_argument("--faults", type=positive, default=200, help="this many")
    parser.add_argument("--seconds", type=positive, default=360, help="to spread both over")
    parser.add_argument("--redis", choices=STORES, default="sentinel", help="a group of three, or one server")
    parser.add_argument("--stages", nargs="+", choices=SHARES, default=[*SHARES], help="to go through")
    parser.add_argument("--only", nargs="+", default=(), metavar="FAULT", help="as the report names them")
    parser.add_argument("--break", dest="breaking", choices=BREAKAGES, help="take this safeguard out")
    parser.add_argument("--keep", action="store_true", help="keep the logs of a run that passes too")
    options = vars(parser.parse_args())
    options["stages"] = [stage for stage in SHARES if stage in options["stages"]]
    if options["stages"] == ["release"]:
        parser.error("name a stage to upgrade to, after release")
    keep, folder = options.pop("keep"), Path(tempfile.mkdtemp(prefix="loopline-chaos-"))
    print(f"Running for {options['seconds']} s or more, with logs in {folder}", flush=True)
    # As on Ctrl-C, so that the processes of the run end with it.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    # The simulators complain of each client that dies under them.
    logging.basicConfig(filename=folder / "simulators.log")
    report = uvloop.run(run_chaos(folder, **options))
    print(report)
    (folder / "report.txt").write_text(f"{report}\n")
    if not (keep or report.broken):
        shutil.rmtree(folder)
    return 1 if report.broken else 0


sys.exit(main())
