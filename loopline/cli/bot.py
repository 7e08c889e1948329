from argparse import Namespace

from bot.service import serve
from loopline.roles import run_role


def run(arguments: Namespace) -> None:
    run_role(serve)
