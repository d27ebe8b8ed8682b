"""Timing and reporting, shared by the benchmarks."""

import time


def best_time(call, *, repeats=5, budget=10.0):
    """The shortest warm run of ``call`` in seconds, and its result. Slow calls repeat less."""
    times = []
    deadline = time.perf_counter() + budget
    while len(times) <= repeats and (len(times) < 2 or time.perf_counter() < deadline):
        result = None  # Freed first, so that two large results are never held.
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def table(title, *columns):
    """Print the head of a Markdown table."""
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(str(cell) for cell in cells) + " |", flush=True)


def duration(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def verdict(ratio, target, seconds):
    """A speed-up beside its target. A call that takes under 50 ms is fast enough, and has none."""
    if seconds < 0.05:
        return f"{ratio:.1f}x"
    return f"{ratio:.1f}x (target {target}x{'' if ratio >= target else ', missed'})"
