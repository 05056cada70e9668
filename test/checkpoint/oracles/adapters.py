"""Saves adapters with PEFT, each beside the plain checkpoint that it must equal.

Takes a JSON list of cases, and prints for each whether merge_and_unload kept the trained model's logits.
"""

import json
import sys
import warnings
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer, logging

Case = dict[str, Any]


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
    if len(tokenizer) > model.config.vocab_size:
        model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    if "labels" in case:
        model.config.pad_token_id = tokenizer.pad_token_id
    return model, tokenizer


def logits_of(model: Any) -> Any:
    """Every token is in the input, so that every row of the embedding counts."""
    tokens = torch.arange(model.config.vocab_size).flip(0)
    return torch.cat([model(input_ids=part[None]).logits.flatten() for part in tokens.split(256)])


def untie(model: Any) -> None:
    """Gives the head a matrix of its own, into which PEFT can merge without changing the embedding."""
    head = model.get_output_embeddings()
    layer = getattr(head, "token_adapter", head)
    layer = getattr(layer, "base_layer", layer)
    layer.weight = torch.nn.Parameter(layer.weight.clone())


def make(case: Case, separately: bool) -> bool:
    torch.manual_seed(0)
    base, tokenizer = load(case)
    model = get_peft_model(base, LoraConfig(**case["lora"])).eval()
    dtype = getattr(torch, case.get("dtype", "float32"))
    for parameter in model.parameters():
        if parameter.requires_grad:
            parameter.copy_((parameter + 0.05 * torch.randn_like(parameter)).to(dtype))
    trained = logits_of(model)

    state = {name: value.to(dtype) for name, value in model.state_dict().items()} if "dtype" in case else None
    model.save_pretrained(case["adapter"], state_dict=state, **case.get("saving", {}))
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
    verdicts = []
    for case in json.loads(sys.argv[1]):
        agrees = make(case, separately=False)
        if not agrees and not make(case, separately=True):
            raise SystemExit(f"No merge of {case['adapter']} computes what the trained model did.")
        verdicts.append(agrees)
    print(json.dumps(verdicts))


main()
