"""The Slack channel, in Socket Mode or over HTTP."""
