"""Embeddings from an OpenAI-compatible endpoint."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from loopline_core.settings import Settings
from worker.index.embedder import EmbeddingError
from worker.threads import in_own_thread

if TYPE_CHECKING:
    from openai import AsyncOpenAI

TEXTS_PER_REQUEST = 32
TIMEOUT_SECONDS = 60
FIXES = {
    401: "check LOOPLINE_EMBEDDING_API_KEY",
    403: "check LOOPLINE_EMBEDDING_API_KEY",
    429: "try again later",
}


class EndpointEmbedder:
    def __init__(self, name: str, settings: Settings) -> None:
        self.name = name
        self._url = settings.embedding_url or settings.openai_base_url
        # The planner's key goes to the planner's host and to no other.
        same_host = settings.embedding_url in (None, settings.openai_base_url)
        self._key = settings.embedding_api_key or (settings.openai_api_key if same_host else None)
        self._client: AsyncOpenAI | None = None
        self._opening = asyncio.Lock()

    async def embed(self, texts: Sequence[str]) -> list[bytes]:
        async with self._opening:
            client = self._client = self._client or await in_own_thread(self._open)
        vectors: list[bytes] = []
        for start in range(0, len(texts), TEXTS_PER_REQUEST):
            vectors += await self._request(client, texts[start : start + TEXTS_PER_REQUEST])
        return vectors

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    def _open(self) -> AsyncOpenAI:
        """These imports take a second, which the event loop cannot spare."""
        import openai.resources.embeddings

        import worker.index.vectors  # noqa: F401

        key = self._key.get_secret_value() if self._key else "none"
        return openai.AsyncOpenAI(base_url=self._url, api_key=key, timeout=TIMEOUT_SECONDS)

    async def _request(self, client: AsyncOpenAI, texts: Sequence[str]) -> list[bytes]:
        import openai

        from worker.index.vectors import pack

        try:
            # Not every server has base64, which the client would ask for.
            response = await client.embeddings.with_raw_response.create(
                model=self.name, input=[text.strip() or "-" for text in texts], encoding_format="float"
            )
        except openai.APIStatusError as error:
            status = error.status_code
            fix = FIXES.get(status, "check LOOPLINE_EMBEDDING_MODEL and LOOPLINE_EMBEDDING_URL")
            raise EmbeddingError(f"the embeddings endpoint answered {status}: {fix}") from error
        except openai.OpenAIError as error:
            raise EmbeddingError(
                "the embeddings endpoint did not answer: check LOOPLINE_EMBEDDING_URL"
            ) from error
        try:
            found = sorted(json.loads(response.content)["data"], key=lambda each: each.get("index") or 0)
            return pack([each["embedding"] for each, _ in zip(found, texts, strict=True)])
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise EmbeddingError(
                "the embeddings endpoint did not send a vector for each text: check LOOPLINE_EMBEDDING_URL"
            ) from error
