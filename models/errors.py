"""The error that marks a mistake in the user's data or options, as opposed to a bug."""


class InputError(ValueError):
    """Data or options that cannot be analysed. The message names the cause and the remedy."""


def require_between(name: str, value: float, low: float, high: float) -> None:
    """Refuse an option outside its stated limits, ends included. NaN is outside every range."""
    if not low <= value <= high:
        given = f"{value:,}"[:40] if isinstance(value, int) else f"{value:,.12g}"
        raise InputError(f"{name} must be between {low:,.12g} and {high:,.12g}, not {given}.")
