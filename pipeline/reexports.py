"""The API's names that are defined in wgan.schemas. lazy-loader can only load names from inside this package."""

from wgan.runtime.errors import LockedError, SettingsError, WganError
from wgan.schemas.settings.loading import load_settings

__all__ = ["LockedError", "SettingsError", "WganError", "load_settings"]
