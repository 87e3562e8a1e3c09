"""Writing a file so that nothing is lost, nothing is left behind, and nobody new can read it."""

import os
import shutil
import signal
import stat
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO
from uuid import uuid4


def check_writable(path: Path) -> None:
    """Fail now, and not after a long fit, if `path` cannot be written."""
    if path.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a folder. Give a file name.")
    if path.exists() and not path.is_file():
        raise OSError(f"Cannot write {path}: it is not a plain file. Give a file name.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {path.parent}.")
    probe = _partial(path)
    try:
        probe.touch(0o600)
    except OSError as error:
        raise PermissionError(f"Cannot write {path}: {path.parent} takes no new file ({error.strerror}).") from None
    probe.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Whatever happens, `path` holds either its earlier content or all that is written here."""
    check_writable(path)
    partial = _partial(path)
    earlier = path.stat() if path.exists() else None
    # Only its owner can open it until it has the earlier file's group.
    mode = earlier.st_mode & stat.S_IRWXU if earlier else 0o666
    with _unwinding_on_sigterm():
        try:
            with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if earlier:
                _copy_access(earlier, partial)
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
    partial = _partial(path)
    with _unwinding_on_sigterm():
        try:
            partial.mkdir(0o700 if path.exists() else 0o777)
            yield partial
            for entry in partial.iterdir():
                with entry.open("ab") as file:
                    os.fsync(file.fileno())
            with uninterrupted():
                _move_folder(partial, path.resolve())
        except OSError as error:
            if error.errno and (error.filename is None or partial.name in str(error.filename)):
                raise OSError(error.errno, error.strerror, str(path)) from error
            raise
        finally:
            with uninterrupted():
                _remove_folder(partial)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ctrl-C and SIGTERM wait until the block has ended. If it fails, its error takes their place."""
    received: list[int] = []

    def hold(number: int, frame: Any) -> None:
        received.append(number)

    with _handling(signal.SIGINT, hold), _handling(signal.SIGTERM, hold):
        yield
    for number in dict.fromkeys(received):
        signal.raise_signal(number)


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """By default SIGTERM ends Python at once, and no `finally` runs. A caller's own handler is left in place."""

    def stop(number: int, frame: Any) -> None:
        raise SystemExit(128 + number)

    if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        with _handling(signal.SIGTERM, stop):
            yield
    else:
        yield


@contextmanager
def _handling(number: int, handler: Callable[[int, Any], None]) -> Iterator[None]:
    earlier = signal.getsignal(number)
    # Only the main thread gets signals, and a handler that was set outside Python could not be put back.
    if threading.current_thread() is not threading.main_thread() or earlier is None:
        yield
        return
    signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, earlier)


def _move_folder(new: Path, path: Path) -> None:
    if not path.exists():
        new.rename(path)
        return
    earlier_files = {entry.name: entry.stat() for entry in path.iterdir()}
    strictest = min(earlier_files.values(), key=lambda status: status.st_mode & 0o077, default=None)
    for entry in new.iterdir():
        if like := earlier_files.get(entry.name, strictest):
            _copy_access(like, entry)
    _copy_access(path.stat(), new)

    aside = path.rename(_partial(path))
    try:
        new.rename(path)
    except OSError:
        aside.rename(path)
        raise
    _remove_folder(aside)


def _remove_folder(folder: Path) -> None:
    with suppress(OSError):
        folder.chmod(0o700)  # nothing can be deleted from a read-only one
    shutil.rmtree(folder, ignore_errors=True)


def _copy_access(earlier: os.stat_result, path: Path) -> None:
    """Give `path` the mode, group and owner of what it replaces, as far as this user may."""
    mode = stat.S_IMODE(earlier.st_mode)
    if path.stat().st_gid != earlier.st_gid:
        try:
            os.chown(path, -1, earlier.st_gid)
        except OSError:
            mode &= ~stat.S_IRWXG  # these rights were meant for another group
    with suppress(OSError):  # some file systems keep no modes
        path.chmod(mode)
    if path.stat().st_uid != earlier.st_uid:
        with suppress(OSError):  # only root may give a file away
            os.chown(path, earlier.st_uid, -1)


def _partial(path: Path) -> Path:
    return path.resolve().with_name(f".{uuid4().hex}.partial")
