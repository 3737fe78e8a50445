"""The errors that callers are expected to handle."""


class SceneError(Exception):
    """A scene or rig file cannot be used at all."""


class ConfigError(ValueError):
    """A sensor configuration or an edit was refused, and nothing changed."""


class CaptureError(RuntimeError):
    """A capture could not be made, and `strict` is on."""
