"""Computing a whole cube in place.

Dask computes an array block by block and then copies the blocks together, which doubles the
memory and takes longer than making the cube. When a `InPlaceArray` is itself what is computed,
its bands of iterations are instead written straight into the result.
"""

from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import finalize
from dask.core import flatten
from dask.task_spec import List, Task, TaskRef
from dask.utils import ensure_dict
from numpy.typing import NDArray

from xr_agedepth._lazy.planned import PlannedArray
from xr_agedepth._lazy.tasks import blocks, unique_name

BAND_BYTES = 16_000_000
Canvas = NDArray[Any] | None


class _InThisProcess:
    """A token that any other process receives as None, since it cannot share our memory."""

    def __reduce__(self) -> tuple[Callable[[], None], tuple[()]]:
        return _nothing, ()


def _nothing() -> None:
    return None


def _allocate(token: object, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Canvas:
    """The result's memory. A task makes it, so that a graph which is run twice has two."""
    return None if token is None else np.empty(shape, dtype)


def _paint(canvas: Canvas, rows: slice, fill: Callable[..., None], *inputs: Any) -> bool:
    if canvas is not None:
        fill(*inputs, rows, canvas[rows])
    return canvas is not None


def _view(
    canvas: Canvas, painted: bool, extent: Any, make: Callable[..., Any], *inputs: Any
) -> Any:
    return canvas[extent] if canvas is not None and painted else make(*inputs)


def _assemble(results: Any) -> Any:
    views = list(flatten(results, container=(list, tuple)))
    whole = views[0].base
    shared = isinstance(whole, np.ndarray) and all(view.base is whole for view in views)
    if shared and whole.ndim == views[0].ndim and whole.size == sum(view.size for view in views):
        return whole
    return finalize(results)


class InPlaceArray(PlannedArray):
    """A planned array that can also write bands of its first axis into given memory."""

    __slots__ = ("_fill",)
    _fill: Task

    @classmethod
    def around(cls, array: da.Array, fill: Task) -> "InPlaceArray":
        """Wrap ``array``. ``fill`` is called with two more arguments: rows and their memory."""
        wrapped = cls.unplanned(array)
        wrapped._fill = fill
        return wrapped

    def _is_as_made(self) -> bool:
        return bool(self._fill.key == self.name)

    def __dask_optimize__(self, graph: Any, keys: Any, **kwargs: Any) -> Any:
        if not self._is_as_made():
            return da.optimize(graph, keys, **kwargs)
        tasks = ensure_dict(graph, copy=True)
        memory, name = unique_name("canvas"), unique_name("paint")
        tasks[memory] = Task(memory, _allocate, _InThisProcess(), self.shape, self.dtype)
        canvas = TaskRef(memory)
        step = max(1, BAND_BYTES * len(self) // int(self.nbytes))
        bands = [(name, start) for start in range(0, len(self), step)]
        for key in bands:
            rows = slice(key[1], key[1] + step)
            tasks[key] = Task(key, _paint, canvas, rows, self._fill.func, *self._fill.args)
        tasks[name] = Task(name, all, List(*map(TaskRef, bands)))
        for number, extent in blocks(self.chunks):
            block = tasks[self.name, *number]
            arguments = (canvas, TaskRef(name), extent, block.func, *block.args)
            tasks[block.key] = Task(block.key, _view, *arguments)
        return tasks

    def __dask_postcompute__(self) -> Any:
        usual = super().__dask_postcompute__()
        return (_assemble, ()) if self._is_as_made() else usual

    def to_delayed(self, optimize_graph: bool = True) -> Any:
        # Blocks that are wanted one by one must not share the memory of the whole.
        return da.Array.to_delayed(self, optimize_graph=False)
