"""Reaching Redis: the embedded server, a plain address, or a primary that Sentinels name."""
