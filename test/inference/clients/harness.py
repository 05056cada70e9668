"""Runs the tasks in tasks/ on each of lm-eval's back ends that it is given."""

import json
import sys

from lm_eval import simple_evaluate
from lm_eval.tasks import TaskManager


def evaluate(backend, arguments):
    manager = TaskManager(include_path="tasks", include_defaults=False)
    found = simple_evaluate(backend, arguments, ["choice", "recall"], task_manager=manager, device="cpu")
    samples, results = found["samples"], found["results"]
    return {
        "accuracy": results["choice"]["acc,none"],
        "exact": results["recall"]["exact_match,none"],
        "likelihoods": [pair[0] for sample in samples["choice"] for pair in sample["filtered_resps"]],
        "replies": [sample["filtered_resps"][0] for sample in samples["recall"]],
    }


print(json.dumps([evaluate(backend, arguments) for backend, arguments in json.loads(sys.argv[1])]))
