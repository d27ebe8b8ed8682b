"""Making a Dask array from tasks."""

import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, pairwise, product
from typing import Any, cast

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef

Chunks = tuple[tuple[int, ...], ...]

if da.array_expr_enabled():
    raise RuntimeError(
        "xr_agedepth cannot run with Dask's setting 'array.query-planning' on, under which arrays "
        "can be neither built from tasks nor stored. Turn it off before dask.array is first "
        "imported: dask.config.set({'array.query-planning': False}), or set the environment "
        "variable DASK_ARRAY__QUERY_PLANNING=False."
    )


def unique_name(label: str) -> str:
    """A name for a graph's layer. Hashing the inputs would take as long as the work itself."""
    return f"{label}-{uuid.uuid4().hex}"


def blocks(chunks: Chunks) -> Iterator[tuple[tuple[int, ...], tuple[slice, ...]]]:
    """Each block's number and extent."""
    extents = [[slice(*ends) for ends in pairwise(accumulate(c, initial=0))] for c in chunks]
    numbers = product(*(range(len(c)) for c in chunks))
    return zip(numbers, product(*extents), strict=True)


def from_tasks(
    name: str, tasks: Mapping[Any, Any], chunks: Chunks, dtype: Any, *inputs: da.Array
) -> da.Array:
    """The array whose blocks are the tasks ``(name, i, j, ...)``, which may use ``inputs``."""
    graph = HighLevelGraph.from_collections(name, tasks, dependencies=cast(Any, inputs))
    array: da.Array = da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))
    return array


class JointGraph:
    """The tasks of some arrays, to which those that join them are added.

    Dask makes every block of one array as soon as their shared input is ready, before any of the
    next array's. So the last steps of each block are put inside the task that joins them.
    """

    def __init__(self, arrays: Iterable[da.Array]) -> None:
        self.tasks: dict[Any, Any] = {k: task for array in arrays for k, task in array.dask.items()}
        steps = (task for task in self.tasks.values() if isinstance(task, Task))
        self._users = Counter(key for task in steps for key in task.dependencies)

    def inlined(self, key: Any, steps: int = 3) -> Any:
        """The task that makes ``key``, holding the last ``steps`` that serve it alone."""
        task = self.tasks.get(key)
        if not steps or self._users[key] > 1 or not isinstance(task, Task):
            return TaskRef(key)
        inputs = [
            self.inlined(x.key, steps - 1) if isinstance(x, TaskRef) else x for x in task.args
        ]
        return Task(key, task.func, *inputs, **task.kwargs)
