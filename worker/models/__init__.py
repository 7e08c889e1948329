"""Model clients."""

from loopline_core.settings import Settings
from loopline_core.settings.fields import SettingsError
from worker.model import Model


def open_model(settings: Settings) -> Model:
    raise SettingsError("No model is set: run `loopline setup`.")
