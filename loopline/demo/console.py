"""`loopline demo --console`. Bot, worker and model share this process, so that they share its clock."""

import asyncio
import itertools
import re
import secrets
import socket
import threading
import tomllib
import webbrowser
from contextlib import AsyncExitStack, chdir
from pathlib import Path

from aiohttp import ClientSession

from bot.http.channel import HttpChannel
from bot.intake.intake import Intake
from bot.service import serve_channels
from loopline.demo import team, tools
from loopline.demo.room import Room
from loopline.demo.scenes import MAIN, UTILITY, SceneModel
from loopline.demo.stage import environment_for, run_command, send_alert
from loopline.demo.week import Week
from loopline_core.configuration import build_settings
from loopline_core.records import CLOCK
from loopline_core.settings import Settings
from loopline_core.store import open_store
from loopline_core.store.connection.embedded import running_store
from loopline_core.tasks import in_background, together
from worker.rq_worker import ConcurrentWorker
from worker.runtime import open_runtime

LOOPBACK = "127.0.0.1"
INTRODUCTION = """\
Loopline demo: the web console, after a week with an SRE team.
The model, its prices, the people and the cluster are scripted: no AI, no account. The rest is real.
Living through the week..."""
INVITATION = """
A rollback is waiting for two approvals. Sign in as both people:

  On-call, an owner  {owner}
  SRE lead           {second}

The links have different host names, so one browser can be signed in to both at once.
Each works once, for 10 minutes. New ones are printed here before then.
Ctrl-C ends the demo, and removes all that it stored."""
NEW_LINKS_SECONDS = 570
RUNBOOK = """\
# Runbook: rollbacks

Roll back when more than 5% of a service's requests fail after a release.
Roll back two pods at a time. In production, two people from SRE must approve.
Afterwards, watch the error rate for 20 minutes.
"""


def prepare(folder: Path) -> Settings:
    config = team.CONFIG.format(secret=secrets.token_hex(16))
    (folder / "loopline.toml").write_text(config)
    (folder / "runbook.md").write_text(RUNBOOK)
    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://{LOOPBACK}:{port}"
    models = {
        MAIN: {"base_url": url, "input_price": 3, "cached_price": 0.3, "output_price": 15},
        UTILITY: {"base_url": url, "input_price": 1, "output_price": 5},
    }
    more = {"model": MAIN, "utility_model": UTILITY, "models": models, "daily_cost": 1}
    # Tracing would read the user's environment.
    here = {"home": folder, "http_port": port, "public_url": url, "disabled_plugins": ["tracing"]}
    return build_settings(**tomllib.loads(config) | more | here)


async def show_console(settings: Settings, *, browse: bool) -> None:
    print(INTRODUCTION, flush=True)
    folder, url, room, model = settings.home, settings.public_url or "", Room(), SceneModel()
    # Before anything is stored, since the audit trail's times never go back.
    CLOCK.ahead_ms = -7 * 86_400_000
    async with AsyncExitStack() as exits:
        exits.enter_context(chdir(folder))
        await exits.enter_async_context(running_store(settings))
        store = await exits.enter_async_context(open_store(settings, clock=CLOCK))
        runtime = await exits.enter_async_context(open_runtime(settings, model=model, clock=CLOCK))
        http = await exits.enter_async_context(ClientSession(raise_for_status=True))
        intake, never = Intake(store, [room, HttpChannel(LOOPBACK, settings.http_port or 0)]), asyncio.Event()
        parts = serve_channels(intake, never), ConcurrentWorker(runtime).serve(never)
        await exits.enter_async_context(in_background(*parts, _be_the_cluster(folder, http, model)))
        await room.listening.wait()

        week = Week(intake, room, lambda *alert: send_alert(http, url, folder, *alert))
        await week.live_through()
        model.streams = True
        adding = run_command(folder, environment_for(folder, url, url), "knowledge", "add", "runbook.md")
        await together(adding, _invite(week, browse=browse))


async def _invite(week: Week, *, browse: bool) -> None:
    for round in itertools.count():
        answers = [await week.say(person, "/console") for person in (team.ON_CALL, team.SRE_LEAD)]
        owner, second = ("".join(re.findall(r"http://\S+", each.text)) or "(revoked)" for each in answers)
        # A browser keeps cookies by host name.
        print(INVITATION.format(owner=owner, second=second.replace(LOOPBACK, "localhost")), flush=True)
        if browse and round == 0:
            threading.Thread(target=webbrowser.open, args=[owner], daemon=True).start()
        await asyncio.sleep(NEW_LINKS_SECONDS)


async def _be_the_cluster(folder: Path, http: ClientSession, model: SceneModel) -> None:
    """Carry out each rollback, at a pace to watch once the week is over."""
    for number in itertools.count():
        while len(jobs := tools.starts(folder, "roll_back")) <= number:
            await asyncio.sleep(0.1)
        address = jobs[number]["callback_url"]
        for done in range(1, tools.PODS + 1) if model.streams else ():
            await asyncio.sleep(1)
            # Someone may have stopped the run meanwhile.
            await http.post(
                f"{address}/progress", data=f"{done} of {tools.PODS} pods", raise_for_status=False
            )
        await http.post(address, data=f"All pods run {jobs[number]['version']}.", raise_for_status=False)
