"""Collects what the user should hear about a stage, USD's own diagnostics included."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from pxr import Tf, Usd, UsdUtils

from wpm_ros.scene.data import Problem

Severity = Literal["error", "warning", "note"]

COPY_ARGUMENT = "wpmCopy"
"""The file format argument that sets our corrected copy of a layer apart from the original."""

_NAMED_PRIMS = 5


class PrimError(Exception):
    """This error says that one prim's data cannot be used. The rest of the stage still loads."""


BAD_DATA = (PrimError, Tf.ErrorException, TypeError, ValueError)
"""What reading a prim may raise: USD hands over whatever was authored, of any type and shape."""


def reason(error: Exception) -> str:
    """Returns what to tell the user about one of the errors in `BAD_DATA`."""
    if isinstance(error, Tf.ErrorException):
        return plain(error.args[0].commentary)
    return str(error) if isinstance(error, PrimError) else f"an attribute has the wrong type ({error})"


def plain(commentary: str) -> str:
    """Returns one of USD's messages on one line, without C++ names and addresses."""
    clutter = rf"matching pxrInternal\S+ | ?<0x[0-9a-f]+>|:SDF_FORMAT_ARGS:{COPY_ARGUMENT}=[0-9a-f]+"
    return " ".join(re.sub(clutter, "", commentary).split())


def defining_layer(prim: Usd.Prim) -> str:
    """Returns the strongest file with an opinion on the prim, or an empty string if the prim lives in memory."""
    layers = (spec.layer for spec in prim.GetPrimStack())
    return next((layer.realPath or layer.identifier for layer in layers if not layer.anonymous), "")


@contextmanager
def captured_diagnostics() -> Iterator[list[str]]:
    """Keeps USD's warnings off stderr. The list holds them once the block has ended."""
    messages: list[str] = []
    delegate = UsdUtils.CoalescingDiagnosticDelegate()
    try:
        yield messages
    finally:
        messages += sorted({plain(item.commentary) for item in delegate.TakeUncoalescedDiagnostics()})
        del delegate  # A traceback would otherwise keep it listening.


class Report:
    """A report collects the problems of a stage. Prims that have the same problem share one entry."""

    def __init__(self, stage: Usd.Stage) -> None:
        self._stage = stage
        self._prims: dict[tuple[Severity, str], dict[str, None]] = {}

    def add(self, severity: Severity, prim: object, message: str) -> None:
        """Records a problem of one prim, or of the whole stage if `prim` is empty."""
        self._prims.setdefault((severity, message), {})[str(prim)] = None

    def problems(self) -> tuple[Problem, ...]:
        """Returns the problems, with the errors first and the notes last."""
        problems = []
        for (severity, message), (first, *others) in self._prims.items():
            if others:
                named = ", ".join(others[:_NAMED_PRIMS])
                if len(others) > _NAMED_PRIMS:
                    named += f" and {len(others) - _NAMED_PRIMS:,} more"
                message += f" (also {named})"
            prim = self._stage.GetPrimAtPath(first) if first else None
            problems.append(Problem(severity, first, message, defining_layer(prim) if prim else ""))
        return tuple(sorted(problems, key=lambda problem: ("error", "warning", "note").index(problem.severity)))
