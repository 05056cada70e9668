"""Prints what transformers computes for some checkpoints. Reads a JSON list of requests on stdin."""

import copy
import functools
import json
import runpy
import sys
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer

Request = dict[str, Any]


def class_of(request: Request) -> Any:
    return AutoModelForSequenceClassification if request.get("classifier") else AutoModelForCausalLM


@functools.cache
def load_script(path: str) -> dict[str, Any]:
    return runpy.run_path(path)


def convert_with_llama_cpp(path: str, folder: Path) -> None:
    """Writes FOLDER.gguf in F32. It has no vocabulary, since the script knows only published ones."""
    script = load_script(path)
    config = script["ModelBase"].load_hparams(folder, False)
    # The script looks for Phi's rope under the names of transformers 4.
    rope = config.get("rope_parameters") or {}
    if config["model_type"] == "phi3":
        config["partial_rotary_factor"] = rope["partial_rotary_factor"]
        config["rope_scaling"] = rope if "long_factor" in rope else None
    converter = script["ModelBase"].from_model_architecture(config["architectures"][0])(
        folder, script["gguf"].LlamaFileType.ALL_F32, Path(f"{folder}.gguf"), hparams=config
    )
    converter.set_vocab = lambda: None
    converter.write()


def make(request: Request) -> None:
    """Saves a model with random weights. Biases and norms are random too, so that a misplaced one shows."""
    torch.manual_seed(0)
    model = class_of(request).from_config(AutoConfig.for_model(**copy.deepcopy(request["config"])))
    with torch.no_grad():
        for name, values in model.named_parameters():
            if values.dim() > 1:
                values.normal_(0, 0.15)
            else:
                values.normal_(0 if name.endswith("bias") else 1, 0.2)
            if model.config.model_type.startswith("gemma") and name.endswith("norm.weight"):
                # Gemma adds one. Its layers are damped, or dozens of random ones would blow up the engine's rounding.
                values.mul_(0.3 if ".post_" in name else 1).sub_(1)
    model.to(getattr(torch, request.get("dtype", "float32")))
    folder = Path(request["folder"])
    model.save_pretrained(folder, max_shard_size=request.get("shard_size", "1GB"))
    if "script" in request:
        convert_with_llama_cpp(request["script"], folder)
    if request.get("as_in_memory"):
        model.save_pretrained(folder, save_original_format=False)
    if request.get("config_as_given"):
        (folder / "config.json").write_text(json.dumps({**request["config"], "architectures": [type(model).__name__]}))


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
