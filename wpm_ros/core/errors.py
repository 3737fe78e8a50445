"""The two errors that callers are expected to handle."""


class SceneError(Exception):
    """A scene or rig file cannot be used at all."""


class ConfigError(ValueError):
    """A sensor configuration or an edit was refused, and nothing changed."""
