"""Says which tokens transformers gives for some folders. Reads a JSON request on stdin, and prints the answers."""

import json
import sys
from typing import Any

from transformers import AutoTokenizer


def tokens_of(folder: str, messages: list[dict[str, str]], texts: list[str]) -> dict[str, Any]:
    tokenizer = AutoTokenizer.from_pretrained(folder)
    chat = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
    return {"chat": chat, "texts": [tokenizer(text)["input_ids"] for text in texts], "eos": tokenizer.eos_token}


request = json.load(sys.stdin)
json.dump([tokens_of(folder, request["messages"], request["texts"]) for folder in request["folders"]], sys.stdout)
