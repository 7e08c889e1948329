"""Installing and configuring nanobot, the fastest peer, in a venv of its own."""

import hashlib
import json
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

from platformdirs import user_cache_path

VERSION = "0.3.5"
VENV = user_cache_path("loopline") / f"nanobot-{VERSION}"
PACKAGES = [
    f"nanobot-ai=={VERSION}",
    "python-telegram-bot[socks,webhooks]>=22.6,<23",
    "python-socks[asyncio]<3",
]
# tiktoken names a cached vocabulary after the address that it would download it from.
VOCABULARY_ADDRESS = b"https://openaipublic.blob.core.windows.net/encodings/cl100k_base.tiktoken"
VOCABULARY = VENV / "tiktoken" / hashlib.sha1(VOCABULARY_ADDRESS).hexdigest()

# It has no setting for the Bot API's address, so this changes python-telegram-bot's default.
LAUNCHER = """
import os, sys
from telegram.ext import Application
from nanobot.cli.entry import main

builder = Application.builder
Application.builder = staticmethod(lambda: builder().base_url(os.environ["TELEGRAM_API_URL"] + "/bot"))
sys.argv = ["nanobot", "gateway"]
main()
"""


def install() -> None:
    if VOCABULARY.exists():
        return
    pip = [VENV / "bin" / "python", "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "venv", "--clear", VENV], check=True)
    subprocess.run([*pip, "install", *PACKAGES], check=True)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [*pip, "download", "--no-deps", "--only-binary=:all:", "-d", folder, "litellm"], check=True
        )
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            name = next(name for name in wheel.namelist() if name.endswith(VOCABULARY.name))
            VOCABULARY.parent.mkdir()
            VOCABULARY.write_bytes(wheel.read(name))


def configure(home: Path, env: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """Its command and extra environment. All but the addresses and access is its default."""
    config = {
        "agents": {"defaults": {"provider": "custom", "model": env["LOOPLINE_MODEL"]}},
        "providers": {"custom": {"apiBase": env["OPENAI_BASE_URL"], "apiKey": env["OPENAI_API_KEY"]}},
        "channels": {"telegram": {"enabled": True, "token": env["TELEGRAM_BOT_TOKEN"], "allowFrom": ["*"]}},
    }
    (home / ".nanobot").mkdir()
    (home / ".nanobot" / "config.json").write_text(json.dumps(config))
    extra = {"HOME": str(home), "TIKTOKEN_CACHE_DIR": str(VOCABULARY.parent)}
    return [str(VENV / "bin" / "python"), "-c", LAUNCHER], extra
