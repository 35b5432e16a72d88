"""Tells the binary which files and environment variables a project's code reads, so that it can cache results."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

from sqlweir.api.errors import Mistake
from sqlweir.host.channel import channel
from sqlweir.host.setting import is_installed, is_secret, setting

# What is read, such as `file`, and its name.
Read = tuple[str, str]

_UNREPEATABLE_EVENTS = ("socket.", "subprocess.", "os.system", "os.exec", "os.posix_spawn", "os.fork", "sqlite3.")
_WRITING = os.O_WRONLY | os.O_RDWR


class Watch:
    def __init__(self) -> None:
        self.reads: set[Read] = set()
        # The code did something that could come out differently the next time.
        self.is_volatile = False
        self.read_secret = False
        # The code belongs to a project that the command lacks, and has looked for a file in another project's folder.
        self.refusal: Mistake | None = None
        self._absent_project: str | None = None
        self._is_on = False
        self._minds_files = False
        self._inside = threading.local()

    def install(self) -> None:
        sys.addaudithook(self._on_event)
        environment: Any = type(os.environ)
        get, iterate, stat = environment.__getitem__, environment.__iter__, os.stat

        def watched_get(mapping: Any, name: Any) -> Any:
            self._note("environment", name)
            return get(mapping, name)

        def watched_iterate(mapping: Any) -> Any:
            self.is_volatile |= self._is_watched()
            return iterate(mapping)

        def watched_stat(path: Any, *arguments: Any, **options: Any) -> os.stat_result:
            self._note("file", path)
            return stat(path, *arguments, **options)

        environment.__getitem__ = watched_get
        environment.__iter__ = watched_iterate
        for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if stat in supported:
                supported.add(watched_stat)
        os.stat = watched_stat

    def start(self, minds_files: bool, absent_project: str | None = None) -> None:
        self.refusal = None
        self._absent_project = absent_project
        self.reads = set()
        self.is_volatile = False
        self.read_secret = False
        self._minds_files = minds_files
        self._is_on = True

    def stop(self) -> None:
        self._is_on = False

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        was_inside = getattr(self._inside, "is_set", False)
        self._inside.is_set = True
        try:
            yield
        finally:
            self._inside.is_set = was_inside

    def report(self, read: Read) -> None:
        what, name = read
        if read in self.reads or (what == "file" and not self._minds_files):
            return
        self.reads.add(read)
        with self.paused():
            self.read_secret |= what == "environment" and is_secret(name, os.environ.get(name, ""))
            channel.call(what, name=name)

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not (self._is_on and (self._minds_files or self._absent_project)):
            return
        if event == "open" and arguments[2] & _WRITING:
            self.is_volatile |= self._is_watched()
        elif event in ("open", "os.listdir", "os.scandir"):
            self._note("file", arguments[0] or ".")
        elif event.startswith(_UNREPEATABLE_EVENTS):
            self.is_volatile |= self._is_watched()

    def _note(self, what: str, name: object) -> None:
        if not isinstance(name, (str, bytes, os.PathLike)):
            return
        if (what == "file" and not (self._minds_files or self._absent_project)) or not self._is_watched():
            return
        text = os.fsdecode(name)
        if what == "environment":
            self.report((what, text))
        elif not text.startswith("<") and not is_installed(os.path.abspath(text)):
            self._check_folder(os.path.abspath(text))
            self.report((what, os.path.abspath(text)))

    def _check_folder(self, path: str) -> None:
        """Python itself looks for the files of the modules that run, as when it shows a warning."""
        if self._absent_project and (path + os.sep).startswith(setting.root + os.sep) and not path.endswith(".py"):
            self.refusal = Mistake(
                f"it reads `{os.path.relpath(path, setting.root)}`, "
                f"and the files of its project `{self._absent_project}` are not at hand",
                "the state keeps only a project's code; add that project with `-p`",
            )
            raise self.refusal

    def _is_watched(self) -> bool:
        """What the import system reads, and a package while it is being imported, is not the project's doing."""
        if not self._is_on or getattr(self._inside, "is_set", False):
            return False
        frame: FrameType | None = sys._getframe()
        while frame is not None:
            if frame.f_globals.get("__sqlweir_project__"):
                return True
            if frame.f_code.co_filename.startswith("<frozen importlib"):
                return False
            frame = frame.f_back
        # A thread that the project's code has started, or sqlweir's own work.
        return threading.current_thread() is not threading.main_thread()


watch = Watch()
