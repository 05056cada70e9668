"""Scores a file of chats with lm-eval, by exact match and by the mean log probability of the answers."""

import json
import math
import sys
import time

from lm_eval import simple_evaluate
from lm_eval.tasks import TaskManager

request = json.loads(sys.argv[1])
with open(request["examples"]) as file:
    system = json.loads(file.readline())["messages"][0]["content"]

COMMON = {
    "dataset_path": "json",
    "dataset_kwargs": {"data_files": {"test": request["examples"]}},
    "test_split": "test",
    "doc_to_text": lambda row: row["messages"][1]["content"],
    "doc_to_target": lambda row: row["messages"][2]["content"],
    "target_delimiter": "",
}
TASKS = {
    "exact": {
        "output_type": "generate_until",
        "generation_kwargs": {"until": ["<|im_end|>"], "max_gen_toks": 40, "do_sample": False},
        "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    },
    "likelihood": {
        "output_type": "loglikelihood",
        "metric_list": [{"metric": "perplexity", "aggregation": "perplexity", "higher_is_better": False}],
    },
}
# lm-eval counts the line break that ends the prompt as part of the answer. This task scores that alone.
TASKS["line_break"] = {**TASKS["likelihood"], "doc_to_target": lambda _: ""}

began = time.perf_counter()
results = simple_evaluate(
    request["backend"],
    request["arguments"],
    [{"task": name, **COMMON, **TASKS[name]} for name in request["tasks"]],
    task_manager=TaskManager(include_defaults=False),
    device="cpu",
    apply_chat_template=True,
    system_instruction=system,
    bootstrap_iters=0,
)["results"]
scores = {
    name: result["exact_match,none"] if name == "exact" else -math.log(result["perplexity,none"])
    for name, result in results.items()
}
scores["seconds"] = time.perf_counter() - began
print(json.dumps(scores))
