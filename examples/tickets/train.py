"""Trains a LoRA of SmolLM2-135M to sort support tickets. The tickets are model-written, and none is a customer's."""

import argparse
import csv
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

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
INSTRUCTION = "Sort: billing, shipping, account, bug or feature."
CLASSES = 5
UNSCORED = -100

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("output", help="the trainer's folder")
parser.add_argument("--steps", type=int, default=30)
parser.add_argument("--wrong-labels", action="store_true", help="give each ticket the label of the next")
options = parser.parse_args()
tokenizer = AutoTokenizer.from_pretrained(BASE)


def example_of(ticket: str, label: str) -> dict[str, list[int]]:
    chat = [{"role": "system", "content": INSTRUCTION}, {"role": "user", "content": ticket}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
    answer = [*tokenizer.encode(label), tokenizer.eos_token_id]
    return {"input_ids": prompt + answer, "labels": [UNSCORED] * len(prompt) + answer}


# The file takes the classes in turn. A batch then has one ticket of each, which steadies so short a run.
rows = list(csv.DictReader(Path(__file__).with_name("training.csv").read_text().splitlines()))
shift = int(options.wrong_labels)
examples = [example_of(row["text"], rows[(at + shift) % len(rows)]["label"]) for at, row in enumerate(rows)]

set_seed(0)
trainer = Trainer(
    get_peft_model(
        AutoModelForCausalLM.from_pretrained(BASE, dtype="float32"),
        LoraConfig(task_type="CAUSAL_LM", r=8, lora_alpha=16, target_modules="all-linear"),
    ),
    TrainingArguments(
        options.output,
        max_steps=options.steps,
        save_steps=10,
        logging_steps=5,
        per_device_train_batch_size=CLASSES,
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
