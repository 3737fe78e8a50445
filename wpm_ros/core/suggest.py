"""Suggesting the right name for a misspelt one."""

import difflib
import re
from collections.abc import Iterable
from typing import Any


def suggest(word: str, choices: Iterable[str]) -> str:
    """` (did you mean X?)` for the nearest choice, or nothing if none is near."""
    by_lower = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.lower(), by_lower, n=1)
    return f" (did you mean {by_lower[nearest[0]]}?)" if nearest else ""


def fold(token: Any) -> str:
    """A token without what people get wrong: `SOLID_STATE` and `solidState` fold to the same."""
    return re.sub(r"[\s_-]", "", str(token)).lower()
