from argparse import Namespace

from loopline.setup import set_up


def run(arguments: Namespace) -> int | None:
    if set_up():
        print("Start Loopline with `loopline up`, or `make run` in a clone.")
        return 0
    from loopline.cli import demo

    return demo.run(arguments)
