from bot.commands import Answer, Invocation, command
from loopline_core.store import runs


@command("model", "Show the models, or choose one for this chat")
async def model(invocation: Invocation) -> Answer:
    store, session_id = invocation.store, invocation.message.session_id
    names, wanted = store.settings.model_names, invocation.argument
    if not names:
        return Answer("This bot's settings name no models, so there are none to choose from.")
    if not wanted:
        chosen = (await runs.preferences(store, session_id)).get("model")
        return Answer(_listing(names, chosen if chosen in names else names[0]))
    by_spelling = {"default": names[0], **{name.lower(): name for name in names}}
    name = wanted if wanted in names else by_spelling.get(wanted.lower())
    if name is None:
        return Answer(f"There is no model named {wanted[:100]}. The models are: {', '.join(names)}.")
    # The default is stored as no choice, so that the chat follows when the operator changes it.
    writes = runs.set_preference(session_id, "model", None if name == names[0] else name)
    return Answer(f"This chat now uses {name}.", writes)


def _listing(names: list[str], current: str) -> str:
    if len(names) == 1:
        return f"This chat uses {current}. No other model is set up."
    others = ", ".join(name for name in names if name != current)
    return f"This chat uses {current}. Also available: {others}.\nSwitch with /model NAME, or /model default."
