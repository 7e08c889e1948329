from tests.support.scripted import call
from tests.support.waiting import until


async def result_of(system, tool, /, user="telegram:1", **arguments):
    """What the model is told when it makes this call."""
    system.model.will(call(tool, **arguments))
    reply = await system.ask("go", user)
    assert reply.startswith("result: "), reply
    return reply.removeprefix("result: ")


async def offered(system, user="telegram:1", **where):
    await system.ask("hi", user, **where)
    return {spec.name: spec for spec in system.model.requests[-1].tools}


async def has_tool(system, name, wanted=True):
    await until(lambda: bool(system.runtime.toolbox.get(name)) is wanted, seconds=60)
