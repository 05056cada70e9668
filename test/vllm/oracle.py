"""Prints what transformers and PEFT compute in 32 bits. Takes a JSON object of requests, by name."""

import json
import sys
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer


def answer(request: dict[str, Any]) -> Any:
    """A classifier's logits for each text, or else the log probability of each token but the first."""
    folder = request["folder"]
    if "texts" in request:
        model = AutoModelForSequenceClassification.from_pretrained(folder, dtype=torch.float32)
        tokenizer = AutoTokenizer.from_pretrained(folder)
        return [model(tokenizer(text, return_tensors="pt").input_ids).logits[0].tolist() for text in request["texts"]]
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    if "adapter" in request:
        # The Python that can read a quantized artifact has no PEFT.
        from peft import PeftModel

        model = PeftModel.from_pretrained(model, request["adapter"])
    tokens = torch.tensor(request["tokens"])
    return model(input_ids=tokens[None]).logits[0, :-1].log_softmax(-1).gather(1, tokens[1:, None])[:, 0].tolist()


torch.set_grad_enabled(False)
print(f"\n{json.dumps({name: answer(request) for name, request in json.loads(sys.argv[1]).items()})}")
