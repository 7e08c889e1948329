"""Programs that Loopline runs: from PATH, or else installed once from conda-forge into the user's cache."""

import asyncio
import fcntl
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from platformdirs import user_cache_path

from loopline_core.settings.fields import SettingsError


def find_store_server() -> Path:
    return find_program(("redis-server", "valkey-server"), package="valkey-server")


def find_program(names: tuple[str, ...], package: str) -> Path:
    """The first of `names` on PATH; failing that, the last of them out of conda-forge's `package`."""
    for name in names:
        if found := shutil.which(name):
            return Path(found)
    prefix = user_cache_path("loopline", ensure_exists=True) / package
    installed = prefix / ".installed"
    with prefix.with_name(f"{package}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists():
            print(f"Installing {package} from conda-forge into {prefix}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                # The caller may be inside an event loop already.
                with ThreadPoolExecutor(1) as thread:
                    thread.submit(asyncio.run, _install(package, prefix)).result()
            except Exception as error:
                cause = " ".join(str(error).split())
                raise SettingsError(
                    f"{package} could not be installed from conda-forge ({cause}); put {names[0]} on PATH."
                ) from error
            installed.touch()
    return prefix / "bin" / names[-1]


async def _install(package: str, prefix: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"], [package], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=False)
