"""Loads artifacts in transformers, and compares each with its original. Reads a JSON list of requests on stdin."""

import json
import sys
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer

Request = dict[str, Any]


def logits_of(folder: str, request: Request) -> torch.Tensor:
    """A row for each position of each text, or for a classifier each text."""
    auto = AutoModelForSequenceClassification if request["classifier"] else AutoModelForCausalLM
    model, loading = auto.from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
    assert not any(loading.values()), loading
    tokenizer = AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        outputs = [model(tokenizer(text, return_tensors="pt").input_ids).logits for text in request["texts"]]
    return torch.cat([logits.reshape(-1, logits.shape[-1]) for logits in outputs])


def compare(original: torch.Tensor, made: torch.Tensor) -> dict[str, float]:
    # Measured against how much the logits vary with the input, so that a model that ignores its input scores 1 or more.
    spread = (original - original.mean(0)).norm()
    expected, got = original.log_softmax(-1), made.log_softmax(-1)
    return {
        "error": ((made - original).norm() / spread).item(),
        "kl_divergence": (expected.exp() * (expected - got)).sum(-1).mean().item(),
        "same_top_token": (original.argmax(-1) == made.argmax(-1)).float().mean().item(),
        "rows": len(original),
    }


def answer(request: Request) -> dict[str, dict[str, float]]:
    original = logits_of(request["original"], request)
    return {name: compare(original, logits_of(folder, request)) for name, folder in request["artifacts"].items()}


if __name__ == "__main__":
    print(f"\n{json.dumps([answer(request) for request in json.load(sys.stdin)])}")
