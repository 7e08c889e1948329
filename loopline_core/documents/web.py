"""A program that turns downloads into text. `converters.py` runs it, and says why it is a process.

Each job is a line of JSON followed by the download's bytes, and each answer one line of JSON.
"""

import json
import math
import re
import resource
import signal
import sys
from contextlib import suppress

import trafilatura

from loopline_core.documents import UnreadableDocument, decode, kind_of, read_document

MOST_MEMORY = 2 << 30
LONGEST_TO_SIFT = 3_000_000
"""Characters of HTML. Beyond them trafilatura may miss the time limit, so all visible text is kept."""
META_CHARSET = re.compile(rb"<meta[^>]*?charset\s*=\s*[\"']?([\w-]+)", re.IGNORECASE)


def convert(body: bytes, url: str, media_type: str, charset: str | None) -> str:
    name = "page.pdf" if b"%PDF-" in body[:1024] and media_type == "application/pdf" else "page"
    if kind_of(name, body) != "text":
        return read_document(name, body)
    in_page = META_CHARSET.search(body[:4096])
    source = decode(body, charset or (in_page and in_page[1].decode())).plain
    looks_like_html = source.lstrip()[:15].lower().startswith(("<!doctype html", "<html"))
    if "html" not in media_type and not (looks_like_html and media_type == "application/octet-stream"):
        return source
    main = _main_text(source, url) if len(source) <= LONGEST_TO_SIFT else ""
    return main or read_document("page.html", source.encode())


def _main_text(html: str, url: str) -> str:
    tree = trafilatura.load_html(html)
    if tree is None:
        return ""
    title = " ".join((tree.findtext(".//title") or "").split())
    # trafilatura would resolve `b.html` against the site's root, not against the page.
    with suppress(ValueError):
        tree.make_links_absolute(url, handle_failures="ignore")
    text = trafilatura.extract(tree, output_format="markdown", include_links=True, favor_recall=True) or ""
    return f"Title: {title}\n\n{text}" if text and title else text


def serve(seconds: float) -> None:
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    jobs, answers, sys.stdout = sys.stdin.buffer, sys.stdout, sys.stderr
    while line := jobs.readline():
        # The worker ends a job that overruns. This is for when the worker itself was killed.
        signal.alarm(math.ceil(seconds) + 1)
        job = json.loads(line)
        body = jobs.read(job.pop("size"))
        try:
            answer = {"text": convert(body, **job)}
        except UnreadableDocument as error:
            answer = {"problem": error.cause}
        signal.alarm(0)
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    serve(float(sys.argv[1]))
