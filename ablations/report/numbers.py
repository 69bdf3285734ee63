"""How p-values, counts and quoted figures are printed, once for every format."""

from decimal import Decimal


def p_value(p: float | None) -> str:
    if p is None:
        return ""
    if p < 0.001:
        return "<0.001"
    # A significant p must not print as the threshold.
    return "0.049" if 0.049 < p < 0.05 else f"{p:.3f}"


def abbreviated(count: float | None) -> str:
    """604160 -> 604k."""
    if count is None:
        return ""
    rounded = float(f"{count:.3g}")
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if rounded >= size:
            return f"{rounded / size:#.3g}".rstrip(".") + suffix
    return f"{rounded:g}"


def scientific(value: float | None) -> str:
    return "" if value is None else f"{value:.2e}".replace("e+", "e")


def as_published(value: float | None) -> str:
    """With no digit added or taken away."""
    return "" if value is None else repr(float(value))


def published_difference(value: float, baseline: float) -> str:
    """With as many decimals as the two have."""
    return f"{Decimal(as_published(value)) - Decimal(as_published(baseline)):+f}"


def duration(seconds: float) -> str:
    if seconds < 180:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 48 * 3600 else f"{seconds / 86_400:.1f} days"
