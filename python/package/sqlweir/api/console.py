"""What a project's code writes its messages with."""

from __future__ import annotations

import sys

from sqlweir.api.errors import Partial


class Console(Partial):
    def log_status_update(self, message: str) -> None:
        print(message, file=sys.stderr)

    log_success = log_status_update

    def log_warning(self, short_message: str, long_message: str | None = None) -> None:
        print(f"warning: {short_message}", file=sys.stderr)

    def log_error(self, message: str) -> None:
        print(f"error: {message}", file=sys.stderr)


def get_console() -> Console:
    return Console()
