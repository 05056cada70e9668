"""Fits a CSV of battles with choix. Usage: fit.py FILE TIMES"""

import csv
import json
import sys
import time
from collections import Counter

import choix
import numpy as np


def count_battles(path: str) -> Counter[tuple[str, str, str]]:
    """How often each pair of models met with each outcome."""
    with open(path, newline="") as file:
        rows = csv.reader(file)
        a, b, winner = map(next(rows).index, ["model_a", "model_b", "winner"])
        return Counter((row[a], row[b], row[winner]) for row in rows)


def main(path: str, times: int) -> None:
    counts = count_battles(path)
    names = sorted({name for key in counts for name in key[:2]})
    index = {name: at for at, name in enumerate(names)}
    wins = np.zeros((len(names), len(names)))
    for (left, right, outcome), count in counts.items():
        share = {"model_a": 1, "model_b": 0}.get(outcome, 0.5)
        wins[index[left], index[right]] += count * share
        wins[index[right], index[left]] += count * (1 - share)

    seconds: list[float] = []
    for _ in range(times):
        began = time.perf_counter()
        # Its vectorised route to the maximum likelihood, and the only one that can take a tie as half a win.
        logits = choix.ilsr_pairwise_dense(wins)
        seconds.append(time.perf_counter() - began)

    ratings: dict[str, float] = dict(zip(names, logits * 400 / np.log(10), strict=True))
    json.dump({"seconds": seconds, "ratings": ratings}, sys.stdout)


main(sys.argv[1], int(sys.argv[2]))
