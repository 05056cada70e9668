"""Prints what transformers computes for some checkpoints. Reads a JSON list of requests on stdin."""

import json
import sys
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer

Request = dict[str, Any]


def class_of(request: Request) -> Any:
    return AutoModelForSequenceClassification if request.get("classifier") else AutoModelForCausalLM


def make(request: Request) -> None:
    """Saves a model with random weights. Biases and norms are random too, so that a misplaced one shows."""
    torch.manual_seed(0)
    model = class_of(request).from_config(AutoConfig.for_model(**request["config"]))
    with torch.no_grad():
        for name, values in model.named_parameters():
            if values.dim() > 1:
                values.normal_(0, 0.15)
            else:
                values.normal_(0 if name.endswith("bias") else 1, 0.2)
    model.to(getattr(torch, request.get("dtype", "float32")))
    model.save_pretrained(request["folder"], max_shard_size=request.get("shard_size", "1GB"))


def answer(request: Request) -> list[dict[str, Any]]:
    folder = request["folder"]
    if "repo" in request:
        for file in request["files"]:
            hf_hub_download(request["repo"], file, local_dir=folder)
    else:
        make(request)
    model = class_of(request).from_pretrained(folder, dtype=torch.float32, attn_implementation="eager").eval()
    tokenizer = AutoTokenizer.from_pretrained(folder)

    answers = []
    for texts in request["inputs"]:
        encoded = tokenizer(*texts, return_token_type_ids=True)
        tokens, segments = encoded["input_ids"], encoded["token_type_ids"]
        extra = {"token_type_ids": torch.tensor([segments])} if model.config.model_type == "bert" else {}
        with torch.no_grad():
            logits = model(torch.tensor([tokens]), **extra).logits[0]
        expected = logits if request.get("classifier") else logits[-1].log_softmax(-1)
        answers.append({"tokens": tokens, "segments": segments, "expected": expected.tolist()})
    return answers


if __name__ == "__main__":
    json.dump([answer(request) for request in json.load(sys.stdin)], sys.stdout)
