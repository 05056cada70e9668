"""Fits a CSV of battles with choix. Usage: fit.py FILE TIMES"""

import csv
import json
import sys
import time
from collections import Counter

import choix
import numpy as np

with open(sys.argv[1], newline="") as file:
    rows = csv.reader(file)
    a, b, winner = map(next(rows).index, ["model_a", "model_b", "winner"])
    counts = Counter((row[a], row[b], row[winner]) for row in rows)

names = sorted({name for key in counts for name in key[:2]})
index = {name: at for at, name in enumerate(names)}
wins = np.zeros((len(names), len(names)))
for (left, right, outcome), count in counts.items():
    share = {"model_a": 1, "model_b": 0}.get(outcome, 0.5)
    wins[index[left], index[right]] += count * share
    wins[index[right], index[left]] += count * (1 - share)

seconds = []
for _ in range(int(sys.argv[2])):
    began = time.perf_counter()
    # Its vectorised route to the maximum likelihood, and the only one that can take a tie as half a win.
    logits = choix.ilsr_pairwise_dense(wins)
    seconds.append(time.perf_counter() - began)

json.dump({"seconds": seconds, "ratings": dict(zip(names, logits * 400 / np.log(10)))}, sys.stdout)
