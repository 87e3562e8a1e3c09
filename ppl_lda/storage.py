"""Writing a file so that nothing is lost."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4


def check_writable(path: Path) -> None:
    """Fail now, and not after a long fit, if `path` cannot be written."""
    if path.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a folder. Give a file name.")
    if path.exists() and not path.is_file():
        raise OSError(f"Cannot write {path}: it is not a plain file. Give a file name.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {path.parent}.")
    try:
        (probe := _partial(path)).touch()
    except OSError as error:
        raise PermissionError(f"Cannot write {path}: {path.parent} takes no new file ({error.strerror}).") from None
    probe.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Whatever happens, `path` holds either its earlier content or all that is written here."""
    check_writable(path)
    partial = _partial(path)
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path.resolve())
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def replacing_folder(path: Path, own_files: Collection[str]) -> Iterator[Path]:
    """A new folder, which takes the place of `path` once it is whole. Only `own_files` are ever overwritten."""
    if path.exists() and not (path.is_dir() and all(entry.name in own_files for entry in path.iterdir())):
        raise FileExistsError(f"Cannot write the folder {path}: it exists, and holds something else. Give a new name.")
    if not path.resolve().parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {path.parent}.")
    partial, earlier = _partial(path), _partial(path)
    try:
        partial.mkdir()
        yield partial
        for entry in partial.iterdir():
            with entry.open("ab") as file:
                os.fsync(file.fileno())
        if path.exists():
            path.resolve().rename(earlier)
        partial.rename(path.resolve())
        shutil.rmtree(earlier, ignore_errors=True)
    except OSError as error:
        if error.errno and (error.filename is None or partial.name in str(error.filename)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def _partial(path: Path) -> Path:
    return path.resolve().with_name(f".{uuid4().hex}.partial")
