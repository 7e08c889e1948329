"""Memory and compaction. The hooks in `worker/hooks/` attach them to runs."""
