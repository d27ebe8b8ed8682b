"""The names and units of a fit's variables."""


def labels(long_name: str, units: str | None = None) -> dict[str, str]:
    """The attributes of a variable, whose units may be unknown."""
    return {"long_name": long_name} | ({"units": units} if units else {})
