"""What bots and workers share: messages, events, settings and the store."""
