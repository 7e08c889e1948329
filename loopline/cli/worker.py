from argparse import Namespace

from loopline.roles import run_role
from worker.service import serve


def run(arguments: Namespace) -> None:
    run_role(serve)
