"""Quantizes every matrix in one folder into another, with no model class and so with no code of the repo's.

Usage: driver.py SOURCE TARGET SCHEME [the layers to name as left alone]
"""

import sys
from typing import Any

from llmcompressor import model_free_ptq


def forbid(event: str, _: tuple[Any, ...]) -> None:
    if event == "pickle.find_class":
        raise RuntimeError("it would load a pickle, which can run code")
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise RuntimeError("it needs files from outside the checkpoint")


def main() -> None:
    source, target, scheme, *ignore = sys.argv[1:]
    sys.addaudithook(forbid)
    try:
        # One matrix at a time, so that memory does not grow with the model.
        model_free_ptq(source, target, scheme=scheme, ignore=ignore, max_workers=1, device="cpu")
    except Exception as error:
        sys.exit(f"\nfailure: {' '.join(str(error).split()) or type(error).__name__}")


main()
