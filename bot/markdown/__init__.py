"""The model's Markdown, made ready for a chat. Nothing here knows a platform.

For a platform that reads Markdown itself, `split_markdown` gives parts that are each valid. For one that
takes text with styled ranges, `render` gives a `Styled`, and `split_styled` its parts.
"""

from bot.markdown.rendering import render
from bot.markdown.splitting import split_markdown
from bot.markdown.styled import Span, Styled, split_styled

__all__ = ["Span", "Styled", "render", "split_markdown", "split_styled"]
