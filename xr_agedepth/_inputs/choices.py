"""Options: one of a few words, a count, a share, a seed, or one that does not apply."""

from collections.abc import Collection
from numbers import Integral, Real


def one_of(name: str, value: object, choices: Collection[object]) -> None:
    if not isinstance(value, str | Integral | None) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def whole_number(name: str, value: object, least: int, most: int | None = None) -> int:
    """``value`` as an integer from ``least`` to ``most``."""
    is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    number = int(value) if isinstance(value, Real) and is_whole else None  # type: ignore[call-overload]
    if number is None or number < least or (most is not None and number > most):
        limits = f"of at least {least}" if most is None else f"from {least} to {most:,}"
        raise ValueError(f"{name} must be a whole number {limits}, not {value!r}.")
    return int(number)


def check_share(name: str, value: float, *, ends: bool = True) -> None:
    """Require a number from 0 to 1, or strictly between them if the ``ends`` are not allowed."""
    if not isinstance(value, Real) or not (0 <= value <= 1 if ends else 0 < value < 1):
        span = "from 0 to 1" if ends else "between 0 and 1"
        raise ValueError(
            f"{name} is a share or probability {span}, as 0.95 for 95%, not {value!r}."
        )


def as_seed(seed: int | None) -> int:
    """The seed of any call. None is the default seed, so that runs always repeat."""
    return 0 if seed is None else whole_number("seed", seed, 0)


def refuse_unused(reason: str, **changed: bool) -> None:
    """Refuse the options that were ``changed`` from their defaults and would have no effect."""
    if names := [f"{name}=" for name, given in changed.items() if given]:
        raise ValueError(f"{' and '.join(names)} would have no effect: {reason}.")
