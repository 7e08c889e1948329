"""Loopline's tool file for the working turn."""

import manual

from loopline import tool

read_page = tool(effect="read")(manual.read_page)
