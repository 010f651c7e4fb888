"""The shipped `partner` against `strong`'s predator, in company that neither met.

`python -m tests.benchmarks.partner` prints the table in docs/training.md.
"""

from itertools import permutations, product

import numpy as np
import pandas as pd

from predprey_env import evaluate
from predprey_env.analysis.statistics import Mean

UNMET = [f"{kind}_{number}" for kind in ("model", "mappo") for number in range(6, 11)]
# How the first of the two teammates differs from a plain actor.
STAND_INS = ["{}+late=5", "{}+noisy=0.5", "still", "chaser", "steering_interceptor"]


def play(pairs, episodes, seats=range(3), stand_in="{}"):
    """For each (teammates' model, prey's model) and seat, the hits with either guest on it."""
    rows = []
    for (teammates, prey), seat in product(pairs, seats):
        others = [f"{teammates}:predator_{other}" for other in range(3) if other != seat]
        others[0] = stand_in.format(others[0])
        row = {"teammates": teammates, "prey": prey, "seat": seat}
        for guest in "partner", "strong":
            team = [*others[:seat], f"{guest}:predator_{seat}", *others[seat:]]
            row[guest] = evaluate(team, prey, episodes)["hits"].mean()
        rows.append(row)
    return pd.DataFrame(rows)


def ratio(matches):
    return matches["partner"].sum() / matches["strong"].sum()


def line(name, matches):
    """The interval is the jackknife's, leaving out every match of one model at a time."""
    models = sorted({*matches["teammates"], *matches["prey"]})
    left = [ratio(matches[(matches["teammates"] != m) & (matches["prey"] != m)]) for m in models]
    freedom = len(models) - 1
    found = Mean(ratio(matches), freedom * np.var(left), freedom).estimate
    before, after = matches[["strong", "partner"]].mean()
    print(f"| {name} | {before:.0f} | {after:.0f} | {found} |")


if __name__ == "__main__":
    pairs = list(permutations(UNMET, 2))
    matches = play(pairs, 64)
    line("all", matches)
    for seat, rows in matches.groupby("seat"):
        line(f"seat {seat}", rows)
    for kinds, rows in matches.groupby([matches[side].str[:5] for side in ("teammates", "prey")]):
        line("{} teammates, {} prey".format(*kinds), rows)
    print(f"Ahead in {(matches['partner'] > matches['strong']).sum()} of {len(matches)} matches")
    for stand_in in STAND_INS:
        line(stand_in, play(pairs, 32, seats=[0], stand_in=stand_in))
