"""Prints PEFT's answers to chats, with an adapter and without: peft-answers.py ADAPTER CHATS_AS_JSON."""

import json
import sys

from peft import AutoPeftModelForCausalLM
from transformers import AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
model = AutoPeftModelForCausalLM.from_pretrained(sys.argv[1], dtype="float32").eval()
prompts = tokenizer.apply_chat_template(json.loads(sys.argv[2]), add_generation_prompt=True)["input_ids"]
batch = tokenizer.pad({"input_ids": prompts}, padding_side="left", return_tensors="pt")


def answers():
    tokens = model.generate(**batch, max_new_tokens=4, do_sample=False)
    return tokenizer.batch_decode(tokens[:, batch["input_ids"].shape[1] :], skip_special_tokens=True)


tuned = answers()
with model.disable_adapter():
    print(json.dumps({"tuned": tuned, "base": answers()}))
