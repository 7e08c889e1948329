"""Talks to people: channels, access, commands and delivery."""
