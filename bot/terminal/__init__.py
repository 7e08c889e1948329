"""The terminal channel. `chat` and `ask` open it themselves, so there is no `open_channel` here."""
