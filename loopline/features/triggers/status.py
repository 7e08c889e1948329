"""The triggers' part of the `loopline` command. Every command imports this, so it stays light."""

from loopline.features.triggers import PAUSED
from loopline.features.triggers.settings import triggers_of
from loopline.features.triggers.store import FATES, counts
from loopline.plugin import Cli, Store
from loopline.plugin.cli import Section
from loopline.plugin.core import Settings

FATE_WORDS = {"started": "opened a thread", "joined": "joined a thread", "digested": "in a digest"}


def tally(found: dict[str, int]) -> str:
    fates = ", ".join(f"{found[each]:,} {FATE_WORDS.get(each, each)}" for each in FATES if found[each])
    return f"{found['received']:,} received{fates and ': '}{fates}"


def in_words(found: dict[str, int]) -> str:
    words = tally(found)
    if found["unchecked"]:
        words += f". `when` could not be checked for {found['unchecked']:,}"
    return words + (f". {found['refused']:,} refused while the backlog was full" if found["refused"] else "")


async def _section(store: Store) -> Section:
    paused = await PAUSED().fields(store)
    rows = [
        {"name": name, "events": "Paused. " * (name in paused) + in_words(await counts(store, name))}
        for name in triggers_of(store.settings)
    ]
    return Section("Triggers", rows)


def _tool_lists(settings: Settings) -> dict[str, tuple[str, ...]]:
    return {f'The trigger "{name}"': each.tools for name, each in triggers_of(settings).items() if each.tools}


def setup_cli(cli: Cli) -> None:
    cli.add_subcommand("triggers", "list the triggers, or try, pause or resume one", f"{__package__}.command")
    cli.add_checks(f"{__package__}.doctor:checks")
    cli.add_tool_lists(_tool_lists)
    cli.add_section(_section)
