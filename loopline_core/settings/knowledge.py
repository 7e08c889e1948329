"""The knowledge base, and the embeddings that it shares with recall."""

from pydantic import Field, SecretStr, field_validator

from loopline_core.settings.fields import Area


class KnowledgeSettings(Area):
    embedding_model: str | None = None
    """A name at the endpoint, or `onnx:` and a Hugging Face name or a folder. Unset: keywords alone."""
    embedding_url: str | None = None
    embedding_api_key: SecretStr | None = None
    knowledge_passages: int = Field(3, ge=0, le=20)
    """How many are offered unasked. With 0 the model has just the tool."""

    @field_validator("embedding_url")
    @classmethod
    def _embedding_url_is_http(cls, url: str | None) -> str | None:
        if url is not None and not url.startswith(("http://", "https://")):
            raise ValueError("write the endpoint's base URL, such as http://localhost:11434/v1")
        return url

    @field_validator("embedding_model")
    @classmethod
    def _embedding_model_is_named(cls, name: str | None) -> str | None:
        if name is not None and not name.removeprefix("onnx:").strip():
            raise ValueError("name a model, such as text-embedding-3-small or onnx:Xenova/all-MiniLM-L6-v2")
        return name
