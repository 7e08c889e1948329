"""The model's Markdown, made ready for a chat. Nothing here knows a platform.

`render` gives a `Styled`, which is text with styled ranges, and `split_styled` gives its parts.
"""

from bot.markdown.rendering import render
from bot.markdown.styled import Span, Styled, split_styled

__all__ = ["Span", "Styled", "render", "split_styled"]
