"""The part of Warp that host code passes around, for mypy.

Warp's own stubs describe kernel code, which mypy cannot follow. Whatever is not declared here has the type Any.
"""

from typing import Any, Generic, TypeAlias

from numpy.typing import NDArray
from typing_extensions import TypeVar

_Element = TypeVar("_Element", default=Any)

class Device:
    is_cpu: bool
    is_cuda: bool
    def __getattr__(self, name: str) -> Any: ...

class Kernel:
    def __getattr__(self, name: str) -> Any: ...

class array(Generic[_Element]):  # noqa: N801
    device: Device
    dtype: type[_Element]
    shape: tuple[int, ...]
    ptr: int
    def __init__(self, *arguments: object, **options: object) -> None: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: object) -> Any: ...
    def __setitem__(self, index: object, value: object) -> None: ...
    def __getattr__(self, name: str) -> Any: ...
    def numpy(self) -> NDArray[Any]: ...

array2d: TypeAlias = array[_Element]
array3d: TypeAlias = array[_Element]

def __getattr__(name: str) -> Any: ...
