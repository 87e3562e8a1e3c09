"""A file of safetensors arrays and JSON facts, with a kind, a version and a checksum. Nothing in it is run."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import numpy as np
import safetensors

from ppl_lda.storage import replacing, uninterrupted

# A larger file's large arrays are mapped, so that a model of many documents opens in little memory.
_MOST_COPIED_BYTES = 2**26
_LEAST_MAPPED_BYTES = 2**20
_MOST_HEADER_BYTES = 10**8

_NUMBERS = ("u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8", "c8")
# The format's name for each type, such as F32.
_DTYPES = {f"{code[0].upper()}{8 * int(code[1])}": np.dtype(code) for code in _NUMBERS} | {"BOOL": np.dtype(bool)}


@dataclass(frozen=True)
class Archive:
    """It writes `version`, and reads any up to that."""

    kind: str
    version: int

    def write(self, path: Path, arrays: dict[str, np.ndarray], facts: Any) -> None:
        """What is written here is costly to compute again, so Ctrl-C waits for it."""
        with uninterrupted(), replacing(path) as file:
            arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
            text = json.dumps(facts, default=str)
            metadata = {"format": f"ppl_lda {self.kind}", "version": str(self.version), "facts": text}
            _write_safetensors(file, arrays, metadata | {"sha256": _checksum(text, arrays)})

    def read(self, path: Path) -> tuple[dict[str, np.ndarray], Any]:
        if not path.is_file():
            raise FileNotFoundError(f"There is no {self.kind} file {path}.")
        is_large = path.stat().st_size > _MOST_COPIED_BYTES
        try:
            with safetensors.safe_open(path, "numpy") as file:
                metadata = file.metadata() or {}
                if metadata.get("format") != f"ppl_lda {self.kind}":
                    raise ValueError(f"{path} is a safetensors file, but not a ppl_lda {self.kind}.")
                found = metadata.get("version")
                if found not in [str(known) for known in range(1, self.version + 1)]:
                    raise ValueError(f"{path} has format version {found}, and this is {self.version}. Upgrade ppl_lda.")
                names = file.keys()
                arrays = _mapped(path) if is_large else {name: file.get_tensor(name) for name in names}
        except safetensors.SafetensorError as error:
            raise ValueError(f"{path} is not a ppl_lda {self.kind}, or it is cut short or damaged ({error}).") from None
        text = metadata.get("facts", "")
        if metadata.get("sha256") != _checksum(text, arrays):
            raise ValueError(f"{path} is damaged: it has changed since it was saved, and its checksum does not match.")
        return arrays, json.loads(text)


def _mapped(path: Path) -> dict[str, np.ndarray]:
    """The arrays of a file whose header the library has checked. It would copy them for NumPy, or import Torch."""
    content = np.asarray(np.memmap(path, np.uint8, "r"))
    header_end = 8 + int.from_bytes(content[:8].tobytes(), "little")
    header = json.loads(content[8:header_end].tobytes())
    del header["__metadata__"]
    arrays = {}
    for name, entry in header.items():
        if entry["dtype"] not in _DTYPES:
            raise safetensors.SafetensorError(f"{name} has the type {entry['dtype']}")
        start, end = entry["data_offsets"]
        array = content[header_end + start : header_end + end].view(_DTYPES[entry["dtype"]])
        arrays[name] = _detached(array.reshape(entry["shape"]))
    return arrays


def _detached(array: np.ndarray) -> np.ndarray:
    """A copy that does not hold its file open, since Windows refuses to replace a file that is mapped."""
    if array.nbytes < _LEAST_MAPPED_BYTES:
        return array.copy()
    try:
        with TemporaryFile() as file:
            file.write(_bytes_of(array))
            file.flush()
            return np.asarray(np.memmap(file, array.dtype, "r+", shape=array.shape))
    except OSError as error:
        raise OSError(
            f"A large file is opened through a temporary copy, which failed ({error}). "
            "Set TMPDIR to a folder with more room."
        ) from error


def _write_safetensors(file: BinaryIO, arrays: dict[str, np.ndarray], metadata: dict[str, str]) -> None:
    """The library's writer would hold a copy of every array. The widest types come first, so that all are aligned."""
    header: dict[str, Any] = {"__metadata__": metadata}
    arrays = dict(sorted(arrays.items(), key=lambda item: (-item[1].itemsize, item[0])))
    start = 0
    for name, array in arrays.items():
        kind = "BOOL" if array.dtype == bool else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        end = start + array.nbytes
        header[name] = {"dtype": kind, "shape": array.shape, "data_offsets": [start, end]}
        start = end
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    if len(text) > _MOST_HEADER_BYTES:
        raise ValueError(
            f"The words and ids take {len(text) / 1e6:,.0f} MB, and a file has room for 100. Use numbers as ids."
        )
    file.write(len(text).to_bytes(8, "little") + text)
    for array in arrays.values():
        file.write(_bytes_of(array))


def _checksum(text: str, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {array.shape}".encode())
        digest.update(_bytes_of(array))
    return digest.hexdigest()


def _bytes_of(array: np.ndarray) -> memoryview:
    return array.reshape(-1).view(np.uint8).data
