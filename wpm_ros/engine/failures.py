"""Keeping count of the captures that fail."""

import logging

_log = logging.getLogger("wpm_ros")


class Failures:
    """The failed captures of one sensor. Each type of error is logged once, and after that only their number."""

    def __init__(self, path: str) -> None:
        self.count = 0
        self.latest = ""
        """A sentence on the latest failure."""
        self._path = path
        self._logged_types: set[type[Exception]] = set()
        self._next_reminder = 10

    def add(self, index: int, error: Exception) -> None:
        self.latest = f"{self._path}: capture {index} failed: {error!r}"
        self.count += 1
        if type(error) not in self._logged_types:
            self._logged_types.add(type(error))
            _log.error("%s: capture %d failed", self._path, index, exc_info=error)
        if self.count == self._next_reminder:
            self._next_reminder *= 10
            _log.error("%s: %d captures have failed", self._path, self.count)
