"""Making an array a second time, so that Dask need not keep it between two passes."""

import uuid
from typing import Any

import dask.array as da
from dask._task_spec import convert_legacy_graph
from dask.core import flatten
from dask.task_spec import Alias, List, Task, TaskRef
from dask.utils import ensure_dict

from xr_agedepth._lazy.tasks import from_tasks


def recompute(array: da.Array, *, after: da.Array | None = None) -> da.Array:
    """An equal array that shares no task with ``array``, and starts only once ``after`` is done.

    Data that already exist, in memory or on a cluster, are shared. ``dask.graph_manipulation.bind``
    has the same aim, but does not rewrite the references inside ``Task`` objects.
    """
    outputs = set(flatten(array.__dask_keys__()))
    original = ensure_dict(array.dask.cull(outputs))
    nodes = convert_legacy_graph(original)
    token = uuid.uuid4().hex
    steps = {key for key, node in nodes.items() if isinstance(node, Task | Alias)}
    renamed = {
        key: (f"{key[0]}-{token}", *key[1:]) if isinstance(key, tuple) else f"{key}-{token}"
        for key in steps | outputs
    }
    tasks = {key: value for key, value in original.items() if key not in steps}
    gate = f"gate-{token}"
    if after is not None:
        tasks[gate] = Task(gate, _last, List(*map(TaskRef, flatten(after.__dask_keys__()))), None)
    for key, new_key in renamed.items():
        node = nodes[key] if key in steps else Alias(key)
        inputs: dict[Any, Any] = {k: renamed[k] for k in node.dependencies if k in steps}
        task = node.substitute(inputs, key=new_key)
        if after is not None and not inputs:
            task = Task(new_key, _last, TaskRef(gate), task)
        # An alias of shared data, and a list, come back under their old key.
        tasks[new_key] = task if task.key == new_key else Task(new_key, _last, None, task)
    waited_for = () if after is None else (after,)
    return from_tasks(f"{array.name}-{token}", tasks, array.chunks, array.dtype, *waited_for)


def _last(_: Any, value: Any) -> Any:
    return value
