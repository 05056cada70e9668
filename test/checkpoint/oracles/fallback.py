"""Replaces a tiny checkpoint's model with a random one of another class, and prints its logits for some tokens."""

import json
import sys
from pathlib import Path
from typing import Any

import torch
import transformers


def replace_model(folder: Path, model_type: str, settings: dict[str, Any], tokens: list[int]) -> list[float]:
    old = json.loads((folder / "config.json").read_text())
    kept = {key: old[key] for key in ("vocab_size", "bos_token_id", "eos_token_id")}
    size = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = transformers.AutoConfig.for_model(model_type, pad_token_id=0, **kept, **size, **settings)
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    with torch.no_grad():
        # Large enough that attention is sharp, and a wrong rope shows.
        for weight in model.parameters():
            if weight.dim() > 1:
                weight.normal_(std=0.15)
        model.save_pretrained(folder)
        return model(torch.tensor([tokens])).logits[0, -1].log_softmax(-1).tolist()


job = json.loads(sys.argv[1])
print(json.dumps(replace_model(Path(job["folder"]), job["type"], job["settings"], job["tokens"])))
