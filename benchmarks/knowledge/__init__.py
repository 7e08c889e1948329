"""How well and how fast the knowledge base finds passages: `python -m benchmarks.knowledge`."""
