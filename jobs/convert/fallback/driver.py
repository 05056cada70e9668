"""Runs convert_hf_to_gguf.py. Usage: driver.py MENDS SCRIPT CHECKPOINT [the script's flags], where MENDS is JSON.

The script passes `trust_remote_code=True` for a dozen tokenizers, and reads rope settings under names that
transformers 5 has dropped, often falling back on a default. It also wants a tokenizer.model, which transformers 5
no longer saves. This mends all three, and takes wrappers' prefixes off the tensors' names.
"""

import importlib.util
import json
import logging
import re
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import transformers
import transformers.dynamic_module_utils
from sentencepiece.sentencepiece_model_pb2 import ModelProto

USUAL_ROPE_THETA = 10000.0


class Forbidden(Exception):
    pass


def forbid_repo_code() -> None:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise Forbidden("it needs the repo's own code, which Slipway never runs")

    def audit(event: str, _: tuple[Any, ...]) -> None:
        if event == "pickle.find_class":
            raise Forbidden("it would load a pickle, which can run code")
        if event in ("socket.connect", "socket.getaddrinfo"):
            raise Forbidden("it needs files from outside the checkpoint")

    load = transformers.AutoTokenizer.from_pretrained

    def load_without_code(path: Any, **options: Any) -> Any:
        try:
            return load(path, **{**options, "trust_remote_code": False})
        except ValueError as error:
            if "trust_remote_code" in str(error):
                refuse()
            raise

    transformers.AutoTokenizer.from_pretrained = load_without_code
    transformers.dynamic_module_utils.get_cached_module_file = refuse
    sys.addaudithook(audit)


def add_older_rope_names(config: dict[str, Any]) -> None:
    rope = config.get("rope_parameters") or {}
    older = {name: rope.get(name) for name in ("rope_theta", "partial_rotary_factor")}
    older["rotary_pct"] = rope.get("partial_rotary_factor")
    if rope.get("rope_type", "default") != "default":
        older["rope_scaling"] = rope
    config.update({name: value for name, value in older.items() if value is not None})


def keep_rope_settings(script: ModuleType) -> None:
    load_hparams = script.ModelBase.load_hparams
    prepare_metadata = script.TextModel.prepare_metadata

    def load_with_older_names(*args: Any, **options: Any) -> dict[str, Any]:
        config: dict[str, Any] = load_hparams(*args, **options)
        add_older_rope_names(config)
        add_older_rope_names(config.get("text_config") or {})
        return config

    def prepare_with_theta(model: Any, vocab_only: bool) -> None:
        prepare_metadata(model, vocab_only)
        writer = model.gguf_writer
        theta = model.rope_parameters.get("rope_theta") or USUAL_ROPE_THETA
        if theta != USUAL_ROPE_THETA and f"{writer.arch}.rope.freq_base" not in writer.kv_data[0]:
            writer.add_rope_freq_base(theta)

    script.ModelBase.load_hparams = staticmethod(load_with_older_names)
    script.TextModel.prepare_metadata = prepare_with_theta


def unwrap_tensors(script: ModuleType, wrappers: list[str]) -> None:
    index_tensors = script.ModelBase.index_tensors

    def index_unwrapped(*args: Any, **options: Any) -> dict[str, Any]:
        tensors: dict[str, Any] = index_tensors(*args, **options)
        for wrapper in wrappers:
            tensors = {re.sub(wrapper, "", name): tensor for name, tensor in tensors.items()}
        return tensors

    script.ModelBase.index_tensors = index_unwrapped


def set_space_prefix(script: ModuleType, adds_space: bool) -> None:
    prepare_metadata = script.TextModel.prepare_metadata

    def prepare_with_prefix(model: Any, vocab_only: bool) -> None:
        prepare_metadata(model, vocab_only)
        model.gguf_writer.kv_data[0].pop("tokenizer.ggml.add_space_prefix", None)
        model.gguf_writer.add_add_space_prefix(adds_space)

    script.TextModel.prepare_metadata = prepare_with_prefix


def know_phi_4(script: ModuleType) -> None:
    set_vocab = script.Phi3MiniModel.set_vocab

    # The script tells it from Phi-3 by its tokenizer's class, which the mended settings no longer name.
    def set_either_vocab(model: Any) -> None:
        if (model.dir_model / "tokenizer.model").exists():
            set_vocab(model)
        else:
            model._set_vocab_gpt2()

    script.Phi3MiniModel.set_vocab = set_either_vocab


def restore_sentencepiece(folder: Path) -> None:
    source, target = folder / "tokenizer.json", folder / "tokenizer.model"
    if target.exists() or not source.exists():
        return
    tokenizer = json.loads(source.read_bytes())
    model = tokenizer["model"]
    if model.get("type") != "BPE" or not model.get("byte_fallback"):
        return
    if "ByteLevel" in json.dumps(tokenizer.get("pre_tokenizer")):
        return
    # SentencePiece joins the pair whose result scores highest, so a score follows from the earliest merge.
    merged = ["".join(pair.split(" ") if isinstance(pair, str) else pair) for pair in model["merges"]]
    ranks = {text: rank for rank, text in reversed(list(enumerate(merged)))}
    kinds = ModelProto.SentencePiece
    pieces = {index: (text, kinds.NORMAL) for text, index in model["vocab"].items()}
    for token in tokenizer.get("added_tokens", []):
        pieces[token["id"]] = (token["content"], kinds.CONTROL if token.get("special") else kinds.USER_DEFINED)
    if max(pieces) >= 2 * len(pieces):
        raise ValueError("the token ids in tokenizer.json are mostly gaps")
    # SentencePiece insists on an unknown token, though with byte fallback it never uses one.
    controls = (text for text, kind in pieces.values() if kind == kinds.CONTROL)
    unknown = model.get("unk_token") or next(controls, "<unk>")
    fixed = {f"<0x{byte:02X}>": kinds.BYTE for byte in range(256)} | {unknown: kinds.UNKNOWN}
    proto = ModelProto(trainer_spec={"model_type": "BPE", "byte_fallback": True})
    for index in range(max(pieces) + 1):
        text, kind = pieces.get(index, (f"[PAD{index}]", kinds.UNUSED))
        proto.pieces.add(piece=text, score=-ranks.get(text, len(merged)), type=fixed.get(text, kind))
    target.write_bytes(proto.SerializeToString())


def cause_of(error: Exception) -> str:
    text = " ".join(str(error).split())
    if "pre-tokenizer was not recognized" in text:
        if (Path(sys.argv[1]) / "tokenizer.json").exists():
            return "it does not know how this tokenizer.json splits text"
        return "it does not know the vocabulary in vocab.json and merges.txt"
    if isinstance(error, KeyError):
        return f"a setting that it needs is missing: {text}"
    if isinstance(error, MemoryError):
        return "memory ran out"
    if text:
        return text
    check = (traceback.extract_tb(error.__traceback__)[-1].line or type(error).__name__).split("  #")[0]
    if "< vocab_size" in check:
        return "the tokenizer has more tokens than the model has embeddings"
    return f"the checkpoint failed one of its checks ({check})"


def main() -> None:
    mends = json.loads(sys.argv[1])
    del sys.argv[:2]
    logging.basicConfig(level=logging.WARNING, format="warning: %(message)s")
    try:
        spec = importlib.util.spec_from_file_location("convert_hf_to_gguf", sys.argv[0])
        assert spec and spec.loader
        script = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(script)
        forbid_repo_code()
        keep_rope_settings(script)
        know_phi_4(script)
        unwrap_tensors(script, mends["wrappers"])
        if "adds_space" in mends:
            set_space_prefix(script, mends["adds_space"])
        restore_sentencepiece(Path(sys.argv[1]))
        script.main()
    except Exception as error:
        sys.exit(f"\nfailure: {cause_of(error)}")


main()
