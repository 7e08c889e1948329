"""The Slack channel."""

from pydantic import SecretStr

from loopline_core.settings.fields import Area, unprefixed


class SlackSettings(Area):
    slack_bot_token: SecretStr | None = unprefixed("slack_bot_token")
    slack_app_token: SecretStr | None = unprefixed("slack_app_token")
    slack_signing_secret: SecretStr | None = unprefixed("slack_signing_secret")
    slack_api_url: str = unprefixed("slack_api_url", "https://slack.com/api/")
