"""One card on Slack, a real Synapse and Discord at once, through real processes."""

from tests.support.discord_server import DiscordServer
from tests.support.matrix_platform import ON_SYNAPSE, matrix_server
from tests.support.model_server import ModelServer, call
from tests.support.processes import Processes
from tests.support.slack_server import SlackServer
from tests.support.waiting import until

pytestmark = ON_SYNAPSE

TOOLS = """
from loopline import ToolContext, tool

@tool
def restart(name: str, ctx: ToolContext) -> str:
    return f"restarted {name} for {sorted(each.id.partition(':')[0] for each in ctx.approved_by)}"
"""
RULES = """
tools = ["ops.py"]
owners = ["slack:U1"]
allowed_users = ["*"]

[[rules]]
name = "production"
tool = "restart"
policy = "ask"
approvers = ["matrix:{on_matrix}", "discord:5"]
quorum = 2
"""


async def test_an_edit_and_a_quorum_reach_from_slack_to_matrix_and_discord(tmp_path, redis_server):
    async with (
        SlackServer() as slack,
        matrix_server() as matrix,
        DiscordServer() as discord,
        ModelServer() as model,
    ):
        (tmp_path / "ops.py").write_text(TOOLS)
        (tmp_path / "loopline.toml").write_text(RULES.format(on_matrix=matrix.user(2)))
        env = slack.env | matrix.env | discord.env | model.env
        with Processes(tmp_path, REDIS_URL=redis_server.url, **env) as processes:
            await processes.role("worker")
            await processes.role("bot")
            asker, on_discord = slack.dm("U1"), discord.private(5)
            model.will(call("restart", name="web"))
            await asker.ask("restart web")
            on_matrix = await matrix.invitation(2)
            first, copy = await on_matrix.next_message(), await on_discord.next_message()
            assert all("Asked by User 1 (slack:U1)" in card.text for card in (first, copy))

            await on_discord.press(copy, "Approve").answered()
            await until(lambda: "User 5 approved. Waiting for 1 more" in first.text)
            on_matrix.say("edit name=db", reply_to=first)
            cards = [await chat.next_message() for chat in (asker, on_matrix, on_discord)]
            assert all("Waiting for 2 approvals" in card.text for card in cards)

            on_matrix.press(cards[1], "Approve")
            await until(lambda: "User 2 approved" in cards[2].text)
            await on_discord.press(cards[2], "Approve").answered()
            assert "restarted db for ['discord', 'matrix']" in (await asker.next_message()).text
            await until(lambda: all("Approved by User 2 and User 5" in card.text for card in cards))
