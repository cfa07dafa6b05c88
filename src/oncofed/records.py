"""Typed records of JSON and arrays: the one format of messages, checkpoints and models.

A record is packed as safetensors, with its JSON as one more tensor. Nothing is ever pickled.
"""

from typing import Annotated, Any, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import (
    BaseModel,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    ValidationInfo,
)

type Numbers = NDArray[Any]


def _set_aside(array: NDArray[Any], info: SerializationInfo) -> str:
    """In the JSON an array is the name of its tensor."""
    tensors = info.context
    assert tensors is not None, "records with arrays are serialised through `split` or `pack`"
    name = str(len(tensors))
    tensors[name] = np.asarray(array, order="C")
    return name


def _bring_back(value: object, info: ValidationInfo) -> NDArray[Any]:
    if isinstance(value, str) and info.context is not None:
        value = info.context.get(value)
    if not isinstance(value, np.ndarray | np.generic):
        raise ValueError("expected an array")
    return np.asarray(value)


Array = Annotated[
    NDArray[Any], PlainValidator(_bring_back), PlainSerializer(_set_aside, when_used="json")
]
Arrays = dict[str, Array]
Json = dict[str, Any]


class Record(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", defer_build=True, ser_json_inf_nan="constants"
    )

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def split(self, indent: int | None = None) -> tuple[str, Arrays]:
        tensors: Arrays = {}
        return self.model_dump_json(context=tensors, indent=indent), tensors

    @classmethod
    def join(cls, text: str | bytes, tensors: Arrays) -> Self:
        return cls.model_validate_json(text, context=tensors)

    def pack(self) -> bytes:
        text, tensors = self.split()
        return safetensors.numpy.save({**tensors, "json": np.frombuffer(text.encode(), np.uint8)})

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        """Raises `SafetensorError`, `KeyError` or `ValidationError` on anything else."""
        tensors = safetensors.numpy.load(packed)
        return cls.join(tensors.pop("json").tobytes(), tensors)
