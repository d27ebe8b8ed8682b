"""Progress bars and notices: shown in a terminal or notebook, silent anywhere else."""

import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from dask.base import get_scheduler
from dask.callbacks import Callback

T = TypeVar("T")

# A job that ends within this many seconds never shows a bar.
DELAY = 2.0

# Set inside `progress_bar`, so that a `save` in such a block adds no second bar.
_SHOWING = ContextVar("showing", default=False)


def _watched() -> bool:
    """Whether a person is likely to be looking: a terminal, Jupyter or marimo."""
    ipython, marimo = sys.modules.get("IPython"), sys.modules.get("marimo")
    return bool(
        (sys.stderr is not None and sys.stderr.isatty())
        or (ipython and hasattr(ipython.get_ipython(), "kernel"))
        or (marimo and marimo.running_in_notebook())
    )


def _bar(description: str, **options: Any) -> Any:
    # The text bar works in notebooks too, where tqdm's widget would need ipywidgets.
    from tqdm import tqdm

    return tqdm(desc=description, delay=DELAY, leave=False, **options)


def steps(iterable: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Iterate, with a bar if the loop is long and somebody is watching."""
    return iter(_bar(description, iterable=iterable, total=total) if _watched() else iterable)


@contextmanager
def compiling(what: str) -> Iterator[None]:
    """Say once that ``what``, such as "the trend sampler", is compiling, if Numba starts to.

    Kernels that are in memory or in the cache on disk give no notice.
    """
    if not _watched():
        yield
        return
    from numba.core import event

    untold = threading.Lock()

    class Notice(event.Listener):  # type: ignore[misc]
        def on_start(self, _: Any) -> None:
            if untold.acquire(blocking=False):
                message = f"Compiling {what}. This takes some seconds, and only the first time."
                print(message, file=sys.stderr, flush=True)

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Notice()):
        yield


class _TaskBar(Callback):
    """Counts the tasks of each computation on one of Dask's local schedulers."""

    def __init__(self, description: str) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._description = description
        self._bars: dict[int, Any] = {}  # By computation, since a task may start another.

    def _start_state(self, graph: Any, state: dict[str, Any]) -> None:
        total = sum(len(state[stage]) for stage in ("ready", "waiting", "running", "finished"))
        self._bars[id(state)] = _bar(self._description, total=total, unit="task")

    def _posttask(self, key: Any, result: Any, graph: Any, state: Any, worker: Any) -> None:
        self._bars[id(state)].update()

    def _finish(self, graph: Any, state: Any, failed: bool) -> None:
        if id(state) in self._bars:
            self._bars.pop(id(state)).close()


def _unfinished(dask_scheduler: Any) -> int:
    stages = ("waiting", "queued", "no-worker", "processing")
    return sum(group.states[s] for group in dask_scheduler.task_groups.values() for s in stages)


@contextmanager
def _cluster_bar(client: Any, description: str) -> Iterator[None]:
    """Counts a cluster's tasks by asking its scheduler, since callbacks are not run there."""
    over = threading.Event()

    def follow() -> None:
        with _bar(description, total=0, unit="task") as bar:
            while not over.wait(0.25):
                left = client.run_on_scheduler(_unfinished)
                bar.total = max(bar.total, bar.n + left)
                bar.update(bar.total - left - bar.n)

    follower = threading.Thread(target=follow, daemon=True)
    follower.start()
    try:
        yield
    finally:
        over.set()
        follower.join()


@contextmanager
def progress_bar(description: str = "Computing") -> Iterator[None]:
    """Show the progress of every Dask computation in a ``with`` block.

    The bar appears on standard error after two seconds, in a terminal or a notebook. Short jobs
    and jobs whose output goes to a file print nothing. On a ``dask.distributed`` cluster it counts
    the tasks of the whole cluster, whoever submitted them.

    Parameters
    ----------
    description : str
        The text in front of the bar.

    Examples
    --------
    >>> import xr_agedepth as xa
    >>> cube = xa.tutorial.core(iterations=100).agedepth.resample()
    >>> with xa.progress_bar():
    ...     summary = cube.agedepth.summary().compute()
    """
    if not _watched() or _SHOWING.get():
        yield
        return
    client = getattr(get_scheduler(), "__self__", None)
    on_cluster = hasattr(client, "run_on_scheduler")
    token = _SHOWING.set(True)
    try:
        with _cluster_bar(client, description) if on_cluster else _TaskBar(description):
            yield
    finally:
        _SHOWING.reset(token)
