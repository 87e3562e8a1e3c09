"""A file of safetensors arrays and JSON facts, with a kind, a version and a checksum. Nothing in it is run."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from ppl_lda.storage import write_atomically


@dataclass(frozen=True)
class Archive:
    kind: str
    version: int

    def write(self, path: Path, arrays: dict[str, np.ndarray], facts: Any) -> None:
        # safetensors writes an array's memory as it lies, whatever its strides.
        arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
        text = json.dumps(facts, default=str)
        metadata = {"format": f"ppl_lda {self.kind}", "version": str(self.version), "facts": text}
        write_atomically(path, safetensors.numpy.save(arrays, metadata | {"sha256": _checksum(text, arrays)}))

    def read(self, path: Path) -> tuple[dict[str, np.ndarray], Any]:
        if not path.is_file():
            raise FileNotFoundError(f"There is no {self.kind} file {path}.")
        try:
            with safetensors.safe_open(path, "numpy") as file:
                metadata = file.metadata() or {}
                if metadata.get("format") != f"ppl_lda {self.kind}":
                    raise ValueError(f"{path} is a safetensors file, but not a ppl_lda {self.kind}.")
                if (found := metadata.get("version")) != str(self.version):
                    raise ValueError(f"{path} has format version {found}, and this is {self.version}. Upgrade ppl_lda.")
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except safetensors.SafetensorError as error:
            raise ValueError(f"{path} is not a ppl_lda {self.kind}, or it is cut short or damaged ({error}).") from None
        text = metadata.get("facts", "")
        if metadata.get("sha256") != _checksum(text, arrays):
            raise ValueError(f"{path} is damaged: it has changed since it was saved, and its checksum does not match.")
        return arrays, json.loads(text)


def _checksum(text: str, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
