"""Tables and targets."""
from collections.abc import Sequence


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """The first column is aligned left and the others right."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    for first, *rest in rows:
        print(first.ljust(widths[0]), *map(str.rjust, rest, widths[1:]), sep="   ")
    print()


def print_target(what: str, value: float, most: float, unit: str = "", decimals: int = 2) -> None:
    verdict = "met" if value <= most else "MISSED"
    print(f"{verdict:<7}{what}: {value:.{decimals}f}{unit} (at most {most:g}{unit})")


def positive(text: str) -> int:
    """An argparse type."""
    if int(text) < 1:
        raise ValueError(text)
    return int(text)
