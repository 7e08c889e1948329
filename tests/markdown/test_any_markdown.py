"""Whatever a model writes, each part is valid and within its limits, and no text is lost."""

from hypothesis import given, settings
from hypothesis import strategies as st

from bot.markdown import render, split_styled
from tests.markdown.documents import LETTERS, documents

measures = st.sampled_from(
    [len, lambda text: len(text.encode()), lambda text: len(text.encode("utf-16-le")) // 2]
)


def letters(text):
    return [char for char in text if char in LETTERS]


def holds_in_order(text, wanted):
    remaining = iter(text)
    return all(char in remaining for char in wanted)


@settings(max_examples=80)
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
