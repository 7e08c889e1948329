"""Whatever a model writes, each part is valid and within its limits, and no text is lost."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bot.markdown import render, split_markdown, split_styled

# Markup is never made of these, so each must come out, and in order.
LETTERS = "qwz漢字語😀𠀀é"
NOISE = [
    *'*_`~[]()<>#|\\!-+=&"\t ',
    "**",
    "```",
    "~~~",
    "\n",
    "\n\n",
    "\r\n",
    "    ",
    "> ",
    "- ",
    "1. ",
    "]: ",
]
NOISE += ["👨‍👩‍👧", "🇳🇴", "。", "|-|-|", "](", "<b>", "@someone"]

words = st.text(LETTERS, min_size=1, max_size=12)
noise = st.lists(words | st.sampled_from(NOISE), max_size=25).map("".join)
marked = st.builds(
    lambda mark, word: f"{mark}{word}{mark}", st.sampled_from(["**", "*", "`", "~~", "__"]), words
)
links = st.builds(
    "[{}]({} '{}')".format, words, st.sampled_from(["https://a.org/b", "tg://user?id=1"]), words
)
line = st.lists(words | marked | links, min_size=1, max_size=12).map(" ".join)
lines = st.lists(line | noise, min_size=1, max_size=6).map("\n".join)
fence = st.builds("```{}\n{}\n```".format, st.sampled_from(["", "py", "c a=b"]), lines)
row = st.lists(words | marked | links, min_size=1, max_size=3).map(lambda cells: f"|{'|'.join(cells)}|")
table = st.builds(lambda rows: "|a|b|\n|-|-|\n" + "\n".join(rows), st.lists(row, max_size=8))


def nested(blocks):
    def inside(block, marker):
        return marker + block.replace("\n", "\n" + re.sub("[^>]", " ", marker))

    containers = st.builds(inside, blocks, st.sampled_from(["> ", "- ", "12. "]))
    return containers | st.lists(blocks, min_size=2, max_size=4).map("\n\n".join)


documents = st.recursive(lines | noise | fence | table | line.map("## {}".format), nested, max_leaves=8)
measures = st.sampled_from(
    [len, lambda text: len(text.encode()), lambda text: len(text.encode("utf-16-le")) // 2]
)


def letters(text):
    return [char for char in text if char in LETTERS]


def holds_in_order(text, wanted):
    remaining = iter(text)
    return all(char in remaining for char in wanted)


@settings(max_examples=150)
@given(documents, st.integers(40, 300), measures)
def test_styled_parts_are_valid_and_lose_nothing(markdown, limit, measure):
    whole = render(markdown)
    parts = split_styled(whole, limit, measure, most_spans=10)

    for part in parts:
        assert part.text.strip() and measure(part.text) <= limit and len(part.spans) <= 10
        for span in part.spans:
            assert 0 <= span.start < span.end <= len(part.text)
            assert not any(span.start < other.start < span.end < other.end for other in part.spans)
    assert "".join("".join(part.text for part in parts).split()) == "".join(whole.text.split())
    languages = "".join(span.detail for span in whole.spans)
    assert holds_in_order(whole.text, letters(markdown)) or set(languages) & set(LETTERS)


@settings(max_examples=150)
@given(documents, st.integers(40, 300), measures)
def test_markdown_parts_are_valid_and_lose_nothing(markdown, limit, measure):
    parts = split_markdown(markdown, limit, measure)

    assert all(part.strip() and measure(part) <= limit for part in parts)
    assert holds_in_order("".join(parts), letters(markdown))
    if measure(markdown) > limit:
        for part in parts:
            # A code block left open would swallow what follows it.
            assert MarkdownIt("commonmark", {"html": False}).render(f"{part}\n\nend").endswith("<p>end</p>\n")
