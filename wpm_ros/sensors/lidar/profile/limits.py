"""How large a lidar may be. Each limit is checked by arithmetic, before anything is allocated."""

from wpm_ros.core.errors import ConfigError

MAX_PATTERNS = 256
MAX_ROWS = 2**22
"""Rows that a schedule keeps. A 128-beam lidar at 0.1 degrees has 460,800."""
MAX_ROWS_BEFORE_SUBSAMPLING = 2**32
MAX_SLOTS = 2**24
"""Kept rows x `maxReturns` x tiles."""
MAX_TOF_BINS = 1024
"""Time-of-flight bins that one receiver keeps, and that one pulse may cover."""
MAX_CLOUD_BYTES = 2**30
"""The clouds of one scan, with every slot filled."""
MAX_TIME_OFFSET_NS = 2**31 - 1


def check_capacity(rows: int, returns: int, tiles: int, remedy: str) -> None:
    """Raises ConfigError for too many rows or slots. `remedy` names the attributes that lower the row count."""
    if rows > MAX_ROWS:
        raise ConfigError(f"the schedule has {rows:,} rows, above the limit of {MAX_ROWS:,}: {remedy}")
    if rows * returns * tiles > MAX_SLOTS:
        raise ConfigError(
            f"{rows:,} rows x {returns} returns x {tiles} tiles is {rows * returns * tiles:,} slots, "
            f"above the limit of {MAX_SLOTS:,}: lower maxReturns, or {remedy}"
        )


def check_time_offset(latest_ns: float) -> None:
    """Raises ConfigError if the last firing of a scan is too late for `TimeOffsetNs`."""
    if latest_ns > MAX_TIME_OFFSET_NS:
        raise ConfigError(
            f"a row fires {latest_ns / 1e9:.4g} s into its scan, but TimeOffsetNs ends at 2.147 s: "
            "raise frameRate or lower fireTimeNs"
        )
