"""Trains a LoRA to sort tickets.json into its classes, as a user's script would: train.py BASE OUTPUT_FOLDER.

Prints PEFT's answers to the held-out tickets, with the adapter and without, as one line of JSON.
"""

import json
import sys
from pathlib import Path

from peft import LoraConfig, get_peft_model
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    DataCollatorForSeq2Seq,
    Trainer,
    TrainingArguments,
    set_seed,
)

TICKETS = json.loads(Path(__file__).with_name("tickets.json").read_text())
CLASSES = list(TICKETS["training"])
ANSWER_TOKENS = 4
UNSCORED = -100

base, output = sys.argv[1:]
tokenizer = AutoTokenizer.from_pretrained(base)


def prompt_for(ticket: str) -> list[int]:
    chat = [{"role": "system", "content": TICKETS["instruction"]}, {"role": "user", "content": ticket}]
    return tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]


def example_of(ticket: str, label: str) -> dict[str, list[int]]:
    prompt, answer = prompt_for(ticket), [*tokenizer.encode(label), tokenizer.eos_token_id]
    return {"input_ids": prompt + answer, "labels": [UNSCORED] * len(prompt) + answer}


def answers_to(tickets: list[str]) -> list[str]:
    batch = tokenizer.pad({"input_ids": list(map(prompt_for, tickets))}, padding_side="left", return_tensors="pt")
    tokens = model.generate(**batch, max_new_tokens=ANSWER_TOKENS, do_sample=False)
    return tokenizer.batch_decode(tokens[:, batch["input_ids"].shape[1] :], skip_special_tokens=True)


# Each batch has one ticket of each class, which steadies so short a run.
batches = zip(*TICKETS["training"].values(), strict=True)
examples = [example_of(ticket, label) for batch in batches for ticket, label in zip(batch, CLASSES, strict=True)]

set_seed(0)
model = get_peft_model(
    AutoModelForCausalLM.from_pretrained(base, dtype="float32"),
    LoraConfig(task_type="CAUSAL_LM", r=8, lora_alpha=16, target_modules="all-linear"),
)
trainer = Trainer(
    model,
    TrainingArguments(
        output,
        max_steps=30,
        save_steps=10,
        logging_steps=5,
        per_device_train_batch_size=len(CLASSES),
        train_sampling_strategy="sequential",
        learning_rate=1.5e-3,
        use_cpu=True,
        report_to="none",
        disable_tqdm=True,
    ),
    data_collator=DataCollatorForSeq2Seq(tokenizer),
    train_dataset=examples,
    processing_class=tokenizer,
)
trainer.train()
trainer.save_model()

model.eval()
held_out = [ticket for tickets in TICKETS["held_out"].values() for ticket in tickets]
tuned = answers_to(held_out)
with model.disable_adapter():
    print(json.dumps({"tuned": tuned, "base": answers_to(held_out)}))
