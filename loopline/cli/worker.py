from argparse import Namespace

from loopline.roles import add_role_arguments, run_role
from worker.service import serve

add_arguments = add_role_arguments


def run(arguments: Namespace) -> None:
    run_role(serve, arguments.lifeline)
