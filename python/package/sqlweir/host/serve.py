"""Answers one request after another, until the binary closes the pipe."""

from __future__ import annotations

import importlib
import os
import signal
import sys
import threading
import time
from typing import IO

from sqlweir.host import failures
from sqlweir.host.channel import Json, channel
from sqlweir.host.exports import StandIn
from sqlweir.host.modules import modules
from sqlweir.host.setting import setting
from sqlweir.host.watch import watch

# The module that has the function of each request's name.
_HANDLERS = {
    "configuration": "sqlweir.deploy.configuration",
    "library": "sqlweir.deploy.project",
    "models": "sqlweir.deploy.project",
    "installed_materialization": "sqlweir.deploy.installed",
    "parents": "sqlweir.deploy.parents",
    "is_deployed": "sqlweir.deploy.adoption",
    "macro": "sqlweir.host.requests",
    "frames": "sqlweir.host.requests",
    "signal": "sqlweir.host.requests",
    "lint": "sqlweir.host.requests",
    "create_table": "sqlweir.host.requests",
    "materialize": "sqlweir.host.requests",
}


def serve(incoming: IO[bytes], outgoing: IO[bytes], greeting: Json) -> None:
    channel.incoming = incoming
    channel.outgoing = outgoing
    setting.root = greeting["root"]
    setting.now = greeting["now"]
    # The binary gets Ctrl-C too, and ends this process once it has noted why.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, args=(os.getppid(),), daemon=True).start()
    sys.meta_path[1:1] = [StandIn(), modules]
    watch.install()
    outgoing.write(b"\nready\n")
    outgoing.flush()
    while (request := channel.receive()) is not None:
        reply = _answer(request)
        sys.stderr.flush()
        # The binary waits for this mark, so that all output is shown before the result.
        os.write(2, b"\0\n")
        channel.send(reply)


def _answer(request: Json) -> Json:
    name = request["request"]
    try:
        watch.start(minds_files=request["is_cached"], absent_project=request.get("absent_project"))
        # A package that is installed, removed or upgraded changes the list of these folders.
        for folder in sys.path:
            if folder.endswith(("site-packages", "dist-packages")):
                watch.report(("file", folder))
        value = getattr(importlib.import_module(_HANDLERS[name]), name)(request)
        # The code may have caught it.
        if watch.refusal:
            raise watch.refusal
    except BaseException as error:
        watch.stop()
        return {"failure": failures.describe(error, modules.lines)}
    finally:
        watch.stop()
        modules.remember_reads()
    return {"result": {"value": value, "is_volatile": watch.is_volatile, "is_secret": watch.read_secret}}


def _end_with_parent(parent: int) -> None:
    """A binary that is killed cannot end this process, and a long model would not notice the closed pipe."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
