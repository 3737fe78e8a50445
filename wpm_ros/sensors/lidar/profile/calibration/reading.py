"""What the readers of calibration files share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from wpm_ros.core.errors import ConfigError

MAX_FILE_BYTES = 2**20
PATTERN = "firingPattern.p001."

ElevationDeg = Annotated[float, Field(ge=-90, le=90)]
AzimuthDeg = Annotated[float, Field(ge=-45, le=45)]


class Record(BaseModel):
    """A record is a part of a vendor's file. Keys that it does not declare are passed over."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


RecordT = TypeVar("RecordT", bound=Record)


def read_text(path: Path) -> str:
    """Returns the text of a calibration file. Raises ConfigError."""
    try:
        if not path.is_file():
            raise ConfigError(f"{path}: there is no such file")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ConfigError(f"{path}: is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: is not text in UTF-8") from None


def validated(record_type: type[RecordT], values: Any, place: object) -> RecordT:
    """Returns the values as a record. Raises ConfigError, which names `place` and the first wrong key."""
    if not isinstance(values, dict):
        raise ConfigError(f"{place}: should hold keys such as {next(iter(record_type.model_fields))}")
    try:
        return record_type.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"]).lstrip(".")
    if fault["type"] == "missing":
        raise ConfigError(f"{place}: {key}: is missing")
    reason = fault["msg"].removeprefix("Input ").removeprefix("Value error, ")
    raise ConfigError(f"{place}: {key}: {reason}, not {repr(fault['input'])[:60]}")


def require_numbering(numbers: Sequence[int], first: int, place: str) -> None:
    """Raises ConfigError unless the numbers are those from `first` on, in any order."""
    if missing := set(range(first, first + len(numbers))).difference(numbers):
        raise ConfigError(f"{place}: should count from {first}, each number once, but {min(missing)} is missing")
