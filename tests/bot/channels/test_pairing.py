"""The way from a bot with no owner to its owner."""

import pytest

from bot.intake.strangers import MAX_TRIES_PER_MINUTE, TOO_MANY_TRIES, offer_pairing
from tests.support.platforms import on_every_platform
from tests.support.waiting import until

pytestmark = [on_every_platform, pytest.mark.usefixtures("no_previews")]


async def answer_to(chat, text):
    chat.say(text)
    return (await chat.next_message()).text


async def test_a_mistyped_code_is_answered_and_the_right_one_then_pairs(platform, launch):
    system, chat = await launch(owners="", allowed_users=""), platform.private()
    code = await offer_pairing(system.store)
    assert "send me the pairing code" in await answer_to(chat, "/start")
    near, far = await answer_to(chat, code[:-1]), await answer_to(chat, "piar 1234")
    assert near == far and "not the pairing code" in near
    assert "now my owner" in await answer_to(chat, code.capitalize())


async def test_a_deep_link_pairs_in_one_tap_and_only_once(platform, launch):
    system = await launch(owners="", allowed_users="")
    tap = f"/start {await offer_pairing(system.store)}"
    assert "now my owner" in await answer_to(platform.private(1), tap)
    assert "Hello" in await answer_to(platform.private(1), tap)
    for _ in range(2):
        assert "I have an owner" in await answer_to(platform.private(2), tap)


async def test_many_wrong_codes_get_few_answers_and_do_not_lock_the_owner_out(platform, launch):
    system, chat = await launch(owners="", allowed_users=""), platform.private()
    code = await offer_pairing(system.store)
    for number in range(20):
        chat.say(f"pair-{number:032}")
    chat.say(code)
    await until(lambda: any("now my owner" in text for text in chat.texts))
    # The tries may fall into two minutes, and equal answers that wait together are sent as one.
    assert len(chat.texts) - 1 <= 2 * (MAX_TRIES_PER_MINUTE + 1)
    assert "not the pairing code" in chat.texts[0] and TOO_MANY_TRIES in chat.texts


async def test_a_nearly_right_code_from_an_allowed_person_reaches_no_model(platform, launch):
    system = await launch(owners="")
    code = await offer_pairing(system.store)
    assert "not the pairing code" in await answer_to(platform.private(), code[:-1])
    assert not system.model.requests
