"""Turning a handler's refusal into a `Result`."""

from collections.abc import Callable
from typing import Any

from simulation_interfaces.msg import Result

from wpm_ros.core.errors import SceneError

Handler = Callable[[Any, Any], None]
"""A function that takes a request, and fills in its response or raises."""


class RefusalError(Exception):
    """A request is refused with one of the standard's result codes."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


def answer(handle: Handler, request: Any, response: Any) -> Any:
    """Runs a handler, and returns the response with its `result`."""
    try:
        handle(request, response)
    except RefusalError as error:
        response.result = Result(result=error.code, error_message=str(error))
    except KeyError as error:
        response.result = Result(result=Result.RESULT_NOT_FOUND, error_message=error.args[0])
    except (ValueError, SceneError) as error:
        response.result = Result(result=Result.RESULT_OPERATION_FAILED, error_message=str(error))
    else:
        response.result = Result(result=Result.RESULT_OK)
    return response


def unsupported(message: str) -> RefusalError:
    """Returns the refusal of a feature that is not offered."""
    return RefusalError(Result.RESULT_FEATURE_UNSUPPORTED, message)
