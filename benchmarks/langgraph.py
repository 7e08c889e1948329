"""Installing LangGraph, the durable peer, in a venv of its own."""

import subprocess
import sys

from platformdirs import user_cache_path

VERSION = "1.3.6"
VENV = user_cache_path("loopline") / f"langgraph-{VERSION}"
PYTHON = VENV / "bin" / "python"
PACKAGES = [
    f"langgraph=={VERSION}",
    "langgraph-checkpoint-sqlite==3.2.0",
    "langchain-openai==1.8.11",
    "openai[aiohttp]",
    "uvloop",
]


def install() -> None:
    installed = VENV / "installed"
    if not installed.exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", VENV], check=True)
        pip = [PYTHON, "-m", "pip", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "install", *PACKAGES], check=True)
        installed.touch()
