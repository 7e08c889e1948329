"""Programs that Loopline runs: from PATH, or else installed once from conda-forge into the user's cache."""

import asyncio
import fcntl
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from platformdirs import user_cache_path

from loopline_core.settings.fields import SettingsError

OLDEST_REDIS = 7
STORE_SERVERS = ("redis-server", "valkey-server")


def find_store_server() -> Path:
    return find_program(STORE_SERVERS, package="valkey-server", fits=_is_recent_server)


def find_program(names: tuple[str, ...], package: str, fits: Callable[[str], bool] = bool) -> Path:
    """The first of `names` on PATH that `fits`; else the last of them, out of conda-forge's `package`."""
    if found := _on_path(names, fits):
        return Path(found).absolute()
    prefix = user_cache_path("loopline") / package
    try:
        _install_once(package, prefix)
    except Exception as error:
        cause = " ".join(str(error).split())
        raise SettingsError(
            f"{package} could not be installed from conda-forge ({cause}); put a recent {names[0]} on PATH."
        ) from error
    return prefix / "bin" / names[-1]


def has_store_server() -> bool:
    return is_installed(STORE_SERVERS, "valkey-server", _is_recent_server)


def is_installed(names: tuple[str, ...], package: str, fits: Callable[[str], bool] = bool) -> bool:
    """Whether `find_program` would install nothing."""
    return bool(_on_path(names, fits)) or (user_cache_path("loopline") / package / ".installed").exists()


def _on_path(names: tuple[str, ...], fits: Callable[[str], bool]) -> str | None:
    return next((found for name in names if (found := shutil.which(name)) and fits(found)), None)


def _is_recent_server(program: str) -> bool:
    try:
        banner = subprocess.run([program, "--version"], capture_output=True, timeout=30, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        return False
    major = re.search(rb"v=(\d+)\.", banner)
    return major is not None and int(major[1]) >= OLDEST_REDIS


def _install_once(package: str, prefix: Path) -> None:
    installed = prefix / ".installed"
    if installed.exists():
        return
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_name(f"{package}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists():
            print(f"Installing {package} from conda-forge into {prefix}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            # The caller may be inside an event loop already.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(asyncio.run, _install(package, prefix)).result()
            installed.touch()


async def _install(package: str, prefix: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"], [package], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=False)
