"""`make bench`: time us and the peers in turn, and print the ratios as Markdown.

Run it on an idle Linux machine with at least two cores.
"""

import argparse
import statistics
from fnmatch import fnmatch
from functools import cache

from tests.benchmarks.rows import EVALUATE, ROWS


def duration(seconds):
    unit, scale = next(
        u for u in (("s", 1), ("ms", 1e3), ("µs", 1e6), ("ns", 1e9)) if seconds * u[1] >= 1
    )
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def summary(results):
    """The median seconds, and the table's cell for them."""
    seconds, *memory = map(statistics.median, zip(*results, strict=True))
    sizes = ", {:,.0f} MB ({:,.0f} in all)".format(*(m / 1e6 for m in memory)) if memory else ""
    return seconds, duration(seconds) + sizes


def named(pattern):
    names = [name for name in ROWS if fnmatch(name, pattern) or name.startswith(f"{pattern}/")]
    if not names:
        raise argparse.ArgumentTypeError(f"no row is named {pattern!r}; see --list")
    return names


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "rows", nargs="*", type=named, help="names, groups or patterns; default all but gpu"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--list", action="store_true", help="name the rows, and time nothing")
    arguments = parser.parse_args()
    usual = [name for name in ROWS if arguments.list or not name.startswith("gpu/")]
    names = dict.fromkeys(name for rows in arguments.rows or [usual] for name in rows)
    if arguments.list:
        print(*(f"{name:28}{ROWS[name].label}" for name in names), sep="\n")
        return
    EVALUATE()  # Fills numba's cache.
    # Rows that share a contestant share its measurements.
    measure = cache(lambda contestant, round_: contestant())
    print("| row | ours / other | ours | other | times as fast |\n|---|---|---|---|---|")
    for name in names:
        label, *contestants = ROWS[name]
        rounds = [[measure(each, n) for each in contestants] for n in range(arguments.rounds)]
        (ours, left), (other, right) = map(summary, zip(*rounds, strict=True))
        print(f"| {name} | {label} | {left} | {right} | {other / ours:.3g}× |", flush=True)


if __name__ == "__main__":
    main()
