import asyncio
import json
import os
import stat
import sys
import time
from argparse import Namespace
from io import FileIO
from typing import NoReturn

from loopline.launch import supervisor
from loopline.launch.autostart import lock_path
from loopline.launch.roles import describe_store
from loopline_core.configuration import load_settings
from loopline_core.file_locks import try_lock
from loopline_core.logs import configure_logs
from loopline_core.plugins import configured_channels
from loopline_core.settings import Settings
from loopline_core.settings.fields import SettingsError
from loopline_core.store.connection.embedded import hold_store, store_folder
from worker.policy.condition_checks import check_written_conditions


def run(arguments: Namespace) -> int | None:
    settings = load_settings()
    # The worker would find it too, but after the bot has begun to take messages.
    check_written_conditions(settings)
    if not (_has_model(settings) or configured_channels(settings)):
        return _welcome(arguments)
    if not _has_model(settings):
        raise SettingsError(
            "A channel is set but no model: set OPENAI_API_KEY, OPENAI_BASE_URL or LOOPLINE_LOCAL_MODEL, "
            "with LOOPLINE_MODEL, or run `loopline setup`."
        )
    if configured_channels(settings):
        _become_supervisor(settings, ["bot", "worker"])
    if not _has_input():
        print(
            "No channel is set and there is no terminal: serving `loopline ask` and `chat`.", file=sys.stderr
        )
        _become_supervisor(settings, ["worker"])
    from loopline.cli import chat

    return chat.run(arguments)


def _welcome(arguments: Namespace) -> int | None:
    if sys.stdin.isatty() and sys.stdout.isatty():
        from loopline.setup import set_up

        if set_up():
            return run(arguments)
    from loopline.cli import demo

    return demo.run(arguments)


def _has_model(settings: Settings) -> bool:
    return any([settings.planner_model, settings.models, settings.openai_base_url, settings.openai_api_key])


def _has_input() -> bool:
    """A terminal, a pipe or a file. A service has /dev/null."""
    return sys.stdin is not None and (sys.stdin.isatty() or not stat.S_ISCHR(os.fstat(0).st_mode))


def _become_supervisor(settings: Settings, roles: list[str]) -> NoReturn:
    configure_logs(settings)
    only_up = _claim_home(settings)
    membership = None if settings.redis_url else asyncio.run(hold_store(settings))
    asyncio.run(describe_store(settings))
    for lock in filter(None, (only_up, membership)):
        os.set_inheritable(lock.fileno(), True)
    plan = {"roles": roles, "grace": settings.shutdown_grace}
    if membership:
        plan |= {"store": str(store_folder(settings)), "membership": membership.fileno()}
    sys.stdout.flush()
    # The last two words are there for whoever reads `ps`.
    os.execv(sys.executable, [sys.executable, "-P", supervisor.__file__, json.dumps(plan), "loopline", "up"])


def _claim_home(settings: Settings) -> FileIO:
    path = lock_path(settings, "up")
    # A `chat` that looks whether `up` is running holds the lock for an instant.
    for _ in range(10):
        if lock := try_lock(path):
            lock.truncate(0)
            lock.write(b"%d" % os.getpid())
            return lock
        time.sleep(0.02)
    raise SettingsError(
        f"`loopline up` is already running on {settings.home} (process {path.read_text()}): "
        "stop it, or give this one another LOOPLINE_HOME."
    )
