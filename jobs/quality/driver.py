"""Runs two safetensors models over one text, one after the other, and compares their next-token distributions.

Usage: driver.py REFERENCE QUANTIZED TEXT CONTEXT CHUNKS
"""

import json
import math
import sys
from collections.abc import Iterator
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, AutoTokenizer


def chunks_of(folder: str, text: str, context: int, most: int) -> list[list[int]]:
    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    tokens = tokenizer.encode(text, add_special_tokens=False)
    # Some models predict badly without their first token.
    start = [token for token in tokenizer.encode("a")[:1] if token == tokenizer.bos_token_id]
    count = min(most, len(tokens) // context)
    return [start + tokens[at * context + len(start) : (at + 1) * context] for at in range(count)]


def logits_of(folder: str, chunks: list[list[int]]) -> Iterator[Any]:
    """Only the second half of a chunk is scored, as llama-perplexity does."""
    model, loading = AutoModelForCausalLM.from_pretrained(
        folder, dtype="auto", trust_remote_code=False, use_safetensors=True, output_loading_info=True
    )
    # transformers would fill them with random numbers.
    if loading["missing_keys"]:
        raise RuntimeError(f"transformers finds no {min(loading['missing_keys'])}")
    for chunk in chunks:
        yield model(torch.tensor([chunk]), use_cache=False).logits[0, len(chunk) // 2 : -1]
        print("chunk", flush=True)


def compare(reference: str, quantized: str, chunks: list[list[int]]) -> dict[str, Any]:
    for at, logits in enumerate(logits_of(reference, chunks)):
        if logits.isnan().any():
            raise RuntimeError("the unquantized model's predictions are not numbers")
        save_file({"logits": logits.contiguous()}, f"logits-{at}")
    rows = []
    for at, logits in enumerate(logits_of(quantized, chunks)):
        if logits.isnan().any():
            return {"broken": "Its predictions are not numbers (NaN)"}
        expected, got = load_file(f"logits-{at}")["logits"].float().log_softmax(-1), logits.float().log_softmax(-1)
        written = torch.tensor(chunks[at][-len(got) :])[:, None]
        divergence = (expected.exp() * (expected - got)).sum(-1)
        same = (expected.argmax(-1) == got.argmax(-1)).float()
        rows.append(torch.stack([divergence, same, (expected - got).gather(1, written)[:, 0]]))
    divergence, same, loss = torch.cat(rows, 1).double()
    return {
        "kl_divergence": max(0, divergence.mean().item()),
        "kl_divergence_error": divergence.std().item() / math.sqrt(len(divergence)),
        "top_token_agreement": round(same.mean().item(), 5),
        "perplexity_ratio": loss.mean().exp().item(),
        "tokens": len(divergence),
    }


def main() -> None:
    reference, quantized, path, context, most = sys.argv[1:]
    torch.set_grad_enabled(False)
    try:
        with open(path, encoding="utf-8") as file:
            chunks = chunks_of(reference, file.read(), int(context), int(most))
        print(f"\nresult: {json.dumps(compare(reference, quantized, chunks), allow_nan=False)}")
    except Exception as error:
        sys.exit(f"\nfailure: {' '.join(str(error).split()) or type(error).__name__}")


main()
