"""The store that Loopline runs itself when `REDIS_URL` is unset. `embedded_server` keeps it running."""

import asyncio
import hashlib
import os
import shutil
import stat
import subprocess
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from io import FileIO
from pathlib import Path
from urllib.parse import quote

import structlog

from loopline_core import embedded_server
from loopline_core.file_locks import try_lock
from loopline_core.programs import find_store_server
from loopline_core.settings import Settings
from loopline_core.settings.fields import SettingsError
from loopline_core.tasks import in_background

log = structlog.get_logger()

# The kernel allows 104 bytes on macOS and 108 on Linux.
MAX_SOCKET_PATH_BYTES = 100
WATCH_SECONDS = 0.5
SILENT_SECONDS = 60
MAX_LOG_BYTES = 1_000_000
MIN_FREE_BYTES = 1_000_000


def store_url(settings: Settings) -> str:
    if settings.redis_url:
        return settings.redis_url.get_secret_value()
    return f"unix://{quote(str(_address(store_folder(settings))))}"


def store_folder(settings: Settings) -> Path:
    return settings.home.resolve() / "store"


def full_disk(settings: Settings) -> Path | None:
    """The embedded store's folder, if its disk is full. The server exits at a write that does not fit."""
    folder = store_folder(settings)
    if settings.redis_url or not folder.exists():
        return None
    return folder if shutil.disk_usage(folder).free < MIN_FREE_BYTES else None


def is_running(settings: Settings) -> bool:
    return embedded_server.is_kept(store_folder(settings))


@asynccontextmanager
async def running_store(settings: Settings) -> AsyncIterator[None]:
    """Keep the embedded store running during the block, restarting it if it dies. Idle with `REDIS_URL`."""
    if settings.redis_url:
        yield
        return
    server = _Server(settings)
    try:
        with await server.join():
            await server.start()
            async with in_background(server.restart_forever()):
                yield
    finally:
        await server.wait_if_unused()


async def hold_store(settings: Settings) -> FileIO:
    """Start or join the embedded store. It stays for as long as the file that this returns is open."""
    server = _Server(settings)
    membership = await server.join()
    await server.start()
    return membership


def private_folder(folder: Path) -> Path:
    """Create a folder that no other user can enter, or make it so."""
    try:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        if folder.lstat().st_uid != os.geteuid():
            raise PermissionError(0, "it belongs to another user")
        if stat.S_IMODE(folder.stat().st_mode) != 0o700:
            folder.chmod(0o700)
    except OSError as error:
        raise SettingsError(
            f"{folder} cannot be used ({error.strerror}): set LOOPLINE_HOME to a folder of your own."
        ) from error
    return folder


def _address(folder: Path) -> Path:
    if len(bytes(folder / "socket")) <= MAX_SOCKET_PATH_BYTES:
        return folder / "socket"
    # Not TMPDIR, which can differ between the processes that must meet here.
    return Path(f"/tmp/loopline-{os.geteuid()}") / hashlib.sha256(bytes(folder)).hexdigest()[:24]


class _Server:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._folder = private_folder(store_folder(settings))
        self._address = _address(self._folder)
        self._log = self._folder / "server.log"
        self._keeper: subprocess.Popen[bytes] | None = None

    async def join(self) -> FileIO:
        while (membership := try_lock(self._folder / embedded_server.USERS, shared=True)) is None:
            await asyncio.sleep(0.02)
        return membership

    async def start(self) -> None:
        """Return once the server answers, whoever started it."""
        private_folder(self._address.parent)
        started, give_up = False, time.monotonic() + SILENT_SECONDS
        while True:
            if not embedded_server.is_kept(self._folder):
                if started:
                    raise self._failure("did not start")
                started = await self._start_keeper()
            elif (answer := await self._ping()).startswith(b"-LOADING"):
                give_up = time.monotonic() + SILENT_SECONDS
            elif answer:
                return
            if time.monotonic() > give_up:
                raise self._failure("does not answer")
            await asyncio.sleep(0.01)

    async def restart_forever(self) -> None:
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            if self._keeper:
                self._keeper.poll()
            if embedded_server.is_kept(self._folder):
                continue
            cause = "its disk is full" if full_disk(self._settings) else f"see {self._log}"
            log.warning("store_restarting", cause=cause)
            try:
                await self.start()
            except (SettingsError, OSError) as error:
                log.error("store_failed", cause=str(error))
                await asyncio.sleep(5)

    async def wait_if_unused(self) -> None:
        give_up = time.monotonic() + SILENT_SECONDS
        while embedded_server.is_winding_down(self._folder) and time.monotonic() < give_up:
            await asyncio.sleep(0.02)
        if self._keeper and not embedded_server.is_kept(self._folder):
            self._keeper.wait()

    async def _start_keeper(self) -> bool:
        program = await asyncio.to_thread(find_store_server)
        lock = try_lock(self._folder / embedded_server.KEEPER)
        if lock is None:
            return False
        too_long = self._log.exists() and self._log.stat().st_size > MAX_LOG_BYTES
        with lock, self._log.open("wb" if too_long else "ab") as output:
            arguments = map(str, (program, self._folder, self._address, lock.fileno()))
            self._keeper = subprocess.Popen(
                [sys.executable, "-P", "-m", embedded_server.__name__, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
        return True

    async def _ping(self) -> bytes:
        with suppress(OSError):
            reader, writer = await asyncio.open_unix_connection(str(self._address))
            with closing(writer):
                writer.write(b"PING\r\n")
                return await asyncio.wait_for(reader.readline(), 5)
        return b""

    def _failure(self, what: str) -> SettingsError:
        if full_disk(self._settings):
            return SettingsError(
                f"The embedded store {what}. Its disk is full: free space for {self._folder}."
            )
        last = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
        cause = last.partition(" # ")[2] or last
        if "check-aof" in cause:
            # The server's advice, to run its repair tool, would drop everything after the damage.
            return SettingsError(
                f"The embedded store {what}, because its data is damaged: see {self._log}, and read "
                '"Damaged data" in docs/guides/storage.md before you change anything.'
            )
        return SettingsError(f"The embedded store {what} ({cause}): see {self._log}, or set REDIS_URL.")
