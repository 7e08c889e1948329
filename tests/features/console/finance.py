"""A team whose large refunds need two people."""

from loopline import tool
from loopline_core.transcript import Entry
from tests.support.refunds import HUGE, LARGE
from tests.support.scripted import call
from worker.models.interface import ModelReply

ASKER, ANN, BO, OUTSIDER = (f"telegram:{number}" for number in (2, 3, 4, 5))


async def serve_finance(console, done, *tools, **changes):
    def balance(amount, order):
        return f"@@ order {order}\n- balance 1000\n+ balance {1000 - amount}"

    @tool(effect="write", preview=balance)
    def refund(amount: int, order: str = "A1", notify: bool = True) -> str:
        done.append((amount, order))
        return f"refunded {amount}"

    @tool(effect="read", untrusted=True)
    def read_ticket() -> str:
        return "Refund me."

    rules = {"groups": {"finance": [ASKER, ANN, BO]}, "rules": [LARGE | changes, HUGE]}
    return await console(refund, read_ticket, *tools, **rules)


def saying(words, *calls):
    return ModelReply(Entry(role="assistant", text=words, calls=calls))


async def ask_refund(served, amount=900, **arguments):
    served.system.model.will(saying("The parcel never arrived.", call("refund", amount=amount, **arguments)))
    await served.system.say("My private words", ASKER)
    return await served.system.next_card()
