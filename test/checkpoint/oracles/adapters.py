"""Saves adapters with PEFT, each beside the plain checkpoint that it must equal.

Takes a JSON list of cases, and prints for each whether merge_and_unload kept the trained model's logits. The other two
arguments are a Gemma 3 checkpoint, and the folder for the same with a vision tower.
"""

import json
import sys
import warnings
from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer, logging

Case = dict[str, Any]


def add_vision(text_folder: str, folder: str) -> None:
    text = AutoModelForCausalLM.from_pretrained(text_folder, dtype=torch.float32)
    tower = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    tower |= {"image_size": 8, "patch_size": 4, "vision_use_head": False}
    config = AutoConfig.for_model("gemma3", text_config=text.config, vision_config=tower, mm_tokens_per_image=4)
    model = AutoModelForCausalLM.from_config(config)
    model.model.language_model.load_state_dict(text.model.state_dict())
    model.save_pretrained(folder)
    AutoTokenizer.from_pretrained(text_folder).save_pretrained(folder)


def load(case: Case) -> tuple[Any, Any]:
    tokenizer = AutoTokenizer.from_pretrained(case["base"])
    tokenizer.add_special_tokens(case.get("special_tokens", {}))
    tokenizer.chat_template = case.get("template", tokenizer.chat_template)
    if "labels" in case:
        model = AutoModelForSequenceClassification.from_pretrained(
            case["base"], dtype=torch.float32, ignore_mismatched_sizes=True, num_labels=case["labels"]
        )
    else:
        model = AutoModelForCausalLM.from_pretrained(case["base"], dtype=torch.float32)
    if len(tokenizer) > model.config.get_text_config().vocab_size:
        model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    if "labels" in case:
        model.config.pad_token_id = tokenizer.pad_token_id
    return model, tokenizer


def logits_of(model: Any) -> Any:
    """Every token is in the input, so that every row of the embedding counts."""
    tokens = torch.arange(model.config.get_text_config().vocab_size).flip(0)
    return torch.cat([model(input_ids=part[None]).logits.flatten() for part in tokens.split(256)])


def untie(model: Any) -> None:
    """Gives the head a matrix of its own, into which PEFT can merge without changing the embedding."""
    head = model.get_output_embeddings()
    layer = getattr(head, "token_adapter", head)
    layer = getattr(layer, "base_layer", layer)
    layer.weight = torch.nn.Parameter(layer.weight.clone())


def train(case: Case, base: Any) -> Any:
    model = get_peft_model(base, LoraConfig(**case["lora"])).eval()
    dtype = getattr(torch, case.get("dtype", "float32"))
    for parameter in model.parameters():
        if parameter.requires_grad:
            parameter.copy_((parameter + 0.05 * torch.randn_like(parameter)).to(dtype))
    state = {name: value.to(dtype) for name, value in model.state_dict().items()} if "dtype" in case else None
    model.save_pretrained(case["adapter"], state_dict=state, **case.get("saving", {}))
    return model


def load_older(case: Case, base: Any) -> Any:
    """Writes an adapter for the checkpoint's own modules, which are those of transformers 4, and has PEFT load it."""
    config = LoraConfig(**case["lora"], base_model_name_or_path=case["base"])
    tensors = {}
    for name, weight in load_file(f"{case['base']}/model.safetensors").items():
        module = "base_model.model." + name.removesuffix(".weight")
        if module.split(".")[-1] in config.target_modules:
            tensors[f"{module}.lora_A.weight"] = 0.05 * torch.randn(config.r, weight.shape[1])
            tensors[f"{module}.lora_B.weight"] = 0.05 * torch.randn(weight.shape[0], config.r)
    config.save_pretrained(case["adapter"])
    save_file(tensors, f"{case['adapter']}/adapter_model.safetensors")
    return PeftModel.from_pretrained(base, case["adapter"])


def make(case: Case, separately: bool) -> bool:
    torch.manual_seed(0)
    base, tokenizer = load(case)
    model = (load_older if case.get("older") else train)(case, base)
    trained = logits_of(model)
    if separately:
        untie(base)
    merged = model.merge_and_unload()
    merged.save_pretrained(case["merged"])
    tokenizer.save_pretrained(case["merged"])
    tokenizer.save_pretrained(case["adapter"])
    return torch.allclose(logits_of(type(merged).from_pretrained(case["merged"])), trained, atol=1e-3)


def main() -> None:
    warnings.simplefilter("ignore")
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    add_vision(*sys.argv[2:])
    verdicts = []
    for case in json.loads(sys.argv[1]):
        agrees = make(case, separately=False)
        if not agrees and not make(case, separately=True):
            raise SystemExit(f"No merge of {case['adapter']} computes what the trained model did.")
        verdicts.append(agrees)
    print(json.dumps(verdicts))


main()
