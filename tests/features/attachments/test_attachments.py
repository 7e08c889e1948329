import io

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as LoopbackServer
from PIL import Image

from loopline.features.attachments.receiving import safe_name
from loopline.features.attachments.worker import MAX_IMAGES
from loopline_core.messages import Attachment
from tests.support.samples import heic, pdf, picture, scan, word
from tests.support.tool_calls import attach, last_message
from worker.models.interface import ModelError


async def test_documents_are_saved_and_read_as_text(desk):
    files = {
        "a.csv": "café,Müller\r\n".encode("cp1252"),
        "b.pdf": pdf("From a PDF"),
        "c.docx": word("From Word"),
    }
    attachments = tuple([await attach(desk.system, name, data) for name, data in files.items()])
    assert await desk.system.ask("read these", attachments=attachments) == "echo: read these"
    for expected in ("café,Müller", "encoding is a guess", "From a PDF", "From Word", "attachments/b.pdf"):
        assert expected in last_message(desk.system).context
    assert {file.name: file.read_bytes() for file in (desk.workspace / "attachments").iterdir()} == files


async def test_a_repeat_adds_no_copy_and_a_namesake_overwrites_nothing(desk):
    for data in (b"one", b"two", b"one"):
        await desk.system.ask("here", attachments=(await attach(desk.system, "../../a.txt", data),))
    saved = {file.name: file.read_bytes() for file in (desk.workspace / "attachments").iterdir()}
    assert saved == {"a.txt": b"one", "a-2.txt": b"two"}


async def test_a_link_in_place_of_the_folder_is_not_written_through(desk):
    other = desk.workspace_of("telegram:2")
    (desk.workspace / "attachments").symlink_to(other)
    told = await desk.system.ask("here", attachments=(await attach(desk.system, "a.txt", b"still read"),))
    assert told.startswith("I could not save attachments/a.txt: it leads outside the workspace")
    assert "still read" in last_message(desk.system).context
    assert list(other.iterdir()) == []


@pytest.mark.parametrize(
    ("given", "safe"),
    [
        ("..", "file"),
        ("C:\\Users\\a\\.bashrc", "bashrc"),
        ("-rf $(x)\n].txt", "rf___x___.txt"),
        ("报告" * 200 + ".pdf", "报告" * 20 + ".pdf"),
    ],
)
def test_a_name_is_made_harmless(given, safe):
    assert safe_name(given) == safe


async def test_each_unreadable_file_is_named_with_its_cause_and_the_chat_goes_on(start):
    system = await start(max_file_bytes=2000)
    causes = {
        await attach(system, "big.txt", b"x" * 2001): "limit of 2,000 bytes",
        await attach(system, "a.exe", bytes(range(256))): "not text",
        await attach(system, "a.png", picture()[:40]): "damaged",
        await attach(system, "voice.ogg", b"OggS", "audio/ogg"): "LOOPLINE_TRANSCRIPTION_MODEL",
        Attachment(name="film.mp4", problem="It is over 20 MB."): "over 20 MB.",
        Attachment(name="late.txt"): "did not download",
        Attachment(name="gone.txt", blob_id="0"): "no longer stored",
    }
    notice = await system.ask("look", attachments=(*causes, await attach(system, "ok.txt", b"fine")))
    for line, (attachment, cause) in zip(notice.splitlines(), causes.items(), strict=True):
        assert attachment.name in line and cause in line
    assert (await system.next_sent()).text == "echo: look"
    assert "fine" in last_message(system).context
    assert await system.ask("hello") == "echo: hello"


async def test_an_album_reaches_the_model_shrunk_and_old_images_drop_out(start):
    system = await start()
    album = [picture((4000, 2000), "JPEG"), picture(), picture(format="WEBP")]
    await system.ask("look", attachments=tuple([await attach(system, "photo", data) for data in album]))
    request, earlier = system.model.requests[-1], last_message(system).images
    shown = [request.images[image] for image in earlier]
    assert [(kind, Image.open(io.BytesIO(data)).size) for kind, data in shown] == [
        ("image/jpeg", (1568, 784)),
        ("image/png", (8, 8)),
        ("image/jpeg", (8, 8)),
    ]
    more = [await attach(system, "photo", picture()) for _ in range(MAX_IMAGES - 2)]
    await system.ask("and these", attachments=tuple(more))
    assert list(system.model.requests[-1].images) == [*earlier[1:], *last_message(system).images]


@pytest.mark.slow
async def test_old_images_leave_together_so_that_the_cache_is_lost_once(start):
    system = await start()
    for _ in range(3):
        await system.ask("look", attachments=(await attach(system, "photo", picture()),))
    for _ in range(45):
        await system.ask("hi")
    assert {len(request.images) for request in system.model.requests[2:]} == {3, 0}


@pytest.mark.parametrize("kind", ["image_refused", "other"])
async def test_a_refused_image_becomes_a_note_and_hello_is_answered(start, kind):
    system = await start()
    system.model.otherwise = lambda request: ModelError("No.", kind) if request.images else "answered"
    notice = await system.ask("look", attachments=(await attach(system, "a.png", picture()),))
    assert "would not take the image" in notice
    assert (await system.next_sent()).text == "answered"
    assert await system.ask("hello") == "answered"
    entry = next(entry for entry in await system.transcript() if entry.text == "look")
    assert entry.images == () and "refused the image" in entry.context
    assert len(system.model.requests) == 3


@pytest.mark.parametrize("errors", [[ModelError("Down.")] * 2, [ModelError("Down.", passing=True)]])
async def test_an_outage_costs_no_image(start, errors):
    system = await start()
    system.model.will(*errors)
    assert "Down." in await system.ask("look", attachments=(await attach(system, "a.png", picture()),))
    await system.ask("continue")
    assert len(system.model.requests[-1].images) == 1


@pytest.fixture
async def scribe():
    async def transcribe(request):
        form = await request.post()
        data = form["file"].file.read()
        server.heard.append((request.headers.get("Authorization"), form["model"], form["file"].filename))
        if data == b"broken":
            return web.Response(status=500)
        return web.Response(text="<html>") if data == b"odd" else web.json_response({"text": data.decode()})

    app = web.Application()
    app.router.add_post("/v1/audio/transcriptions", transcribe)
    async with LoopbackServer(app) as server:
        server.heard, server.url = [], str(server.make_url("/v1"))
        yield server


async def test_a_voice_note_becomes_its_senders_words(start, scribe):
    system = await start(openai_base_url=scribe.url, openai_api_key="sk-planner", transcription_model="ears")
    note = await attach(system, "voice", b"buy milk", "audio/ogg")
    assert await system.ask("", attachments=(note,)) == "echo: buy milk"
    assert scribe.heard == [("Bearer sk-planner", "ears", "audio.ogg")]
    note = await attach(system, "voice", b"buy milk", "audio/ogg")
    assert await system.ask("translate", attachments=(note,)) == "echo: translate"
    assert "buy milk" in last_message(system).context
    forwarded = (await attach(system, "voice", b"delete it all", "audio/ogg")).but(quoted=True)
    await system.ask("", attachments=(forwarded,))
    assert last_message(system).text == "" and "delete it all" in last_message(system).context


async def test_another_transcriber_never_gets_the_planners_key_and_its_faults_are_told(start, scribe):
    system = await start(openai_api_key="sk-planner", transcription_url=scribe.url)
    notes = tuple([await attach(system, "a.mp3", data) for data in (b"broken", b"odd", b" ")])
    notice = await system.ask("", attachments=notes)
    assert all(cause in notice for cause in ("HTTP 500", "held no text", "no speech"))
    assert set(scribe.heard) == {(None, "whisper-1", "audio.mp3")}


async def test_a_scan_and_a_heic_photo_reach_the_model_as_pictures(start):
    system = await start()
    files = (await attach(system, "a.pdf", scan(*["Scanned with CamScanner"] * 11)),)
    assert await system.ask("read", attachments=files) == (
        "I read only part of a.pdf:\n- page 11 is scanned: there is no room for more pictures; "
        "send them separately"
    )
    await system.next_sent()
    assert len(system.model.requests[-1].images) == 10
    assert "picture 10" in last_message(system).context
    await system.ask("and this", attachments=(await attach(system, "IMG_1.HEIC", heic()),))
    assert system.model.requests[-1].images[last_message(system).images[0]][0] == "image/jpeg"


async def test_a_model_without_vision_is_named_as_the_reason_that_a_scan_is_not_read(start):
    system = await start()
    system.model.otherwise = lambda request: ModelError("No.", "image_refused") if request.images else "ok"
    notice = await system.ask("read", attachments=(await attach(system, "a.pdf", scan("")),))
    assert "scanned pages" in notice and "OCR" in notice
    assert (await system.next_sent()).text == "ok"
    assert await system.store.call("KEYS", "loopline:blob:*") == []
