"""The trained model, and its folder: JSON and safetensors, with no row or identifier in them."""

import json
from pathlib import Path
from typing import Self

import safetensors.numpy
from pydantic import ValidationError
from safetensors import SafetensorError

from oncofed.errors import InputError
from oncofed.files import write_bytes
from oncofed.models.network import Network
from oncofed.models.preparation import Preparation
from oncofed.models.trust import Trust
from oncofed.records import Array, Arrays, Json, Record

FORMAT = 1


class Outcome(Record):
    """What the sites have agreed to predict. Its task gives the keys their meaning."""

    task: str
    names: dict[str, list[str]] = {}
    values: Arrays = {}
    notes: Json = {}


class Model(Record):
    format: int = FORMAT
    outcome: Outcome
    preparation: Preparation
    network: Network
    trust: Trust | None = None
    average: Array | None = None
    """The mean of the prepared training examples, which explanations are relative to."""
    min_coverage: float = 0.5

    def save(self, folder: Path) -> None:
        text, tensors = self.split(indent=1)
        write_bytes(folder / "model.safetensors", safetensors.numpy.save(tensors))
        write_bytes(folder / "model.json", text.encode())

    @classmethod
    def load(cls, folder: Path) -> Self:
        if (folder / "model" / "model.json").exists():
            folder /= "model"
        try:
            text = (folder / "model.json").read_bytes()
            if (version := json.loads(text)["format"]) != FORMAT:
                raise InputError(
                    f"{folder} is a model of format {version}; this oncofed reads {FORMAT}. "
                    "Upgrade oncofed."
                )
            return cls.join(text, safetensors.numpy.load_file(folder / "model.safetensors"))
        except FileNotFoundError, NotADirectoryError:
            raise InputError(
                f"{folder} holds no model. Give the `model` folder that `oncofed run` wrote."
            ) from None
        except SafetensorError, ValidationError, ValueError, KeyError, TypeError:
            raise InputError(f"The model in {folder} is damaged. Copy it again.") from None
