"""Running the server, and carrying lines between it and the client."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO, Final

from toolvitals.mcp_proxy.relay import Relay, Routed

MAX_LINE_BYTES: Final = 64 * 2**20
# A process that the server left behind can hold its output open for ever.
_QUIET_SECONDS: Final = 1.0


def start_server(command: Sequence[str]) -> "subprocess.Popen[bytes]":
    """Raises OSError if the command cannot be run. The server keeps our standard error."""
    environment = {name: value for name, value in os.environ.items() if name != "TOOLVITALS_TOKEN"}
    # On Windows only a search of PATH finds `npx.cmd`.
    program = shutil.which(command[0]) or command[0]
    return subprocess.Popen(
        [program, *command[1:]], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
    )


class Proxy:
    def __init__(self, server: "subprocess.Popen[bytes]", relay: Relay | None) -> None:
        self._server, self._relay = server, relay
        self._routing = threading.Lock()
        self._answering = threading.Lock()
        self._lines_out = 0

    def run(self) -> int:
        """Carry both directions until the server ends, and return its exit code."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda received, _: self._server.send_signal(received))
        threading.Thread(target=self._requests, daemon=True).start()
        answers = threading.Thread(target=self._answers, daemon=True)
        answers.start()
        code = self._server.wait()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
        carried = -1
        while answers.is_alive() and (carried != self._lines_out or self._answering.locked()):
            carried = self._lines_out
            answers.join(_QUIET_SECONDS)
        if self._relay:
            with self._routing:
                self._relay.close()
        return code if code >= 0 else 128 - code

    def _requests(self) -> None:
        assert self._server.stdin
        # Not sys.stdin, whose lock this thread would still hold when the interpreter exits.
        with (
            suppress(OSError),
            open(sys.stdin.fileno(), "rb", closefd=False) as client,
            self._server.stdin as out,
        ):
            for piece, whole in _lines(client):
                routed = self._route(piece, whole, from_client=True)
                if routed.back:
                    with self._answering:
                        _write(routed.back)
                out.write(routed.onward)
                out.flush()

    def _answers(self) -> None:
        assert self._server.stdout
        with suppress(OSError), self._server.stdout as server:
            while piece := server.readline(MAX_LINE_BYTES):
                whole = _ends_line(piece)
                # The lock keeps the guard's own answers out of the middle of a line.
                with self._answering:
                    _write(self._route(piece, whole, from_client=False).onward)
                    while not whole:
                        _write(piece := server.readline(MAX_LINE_BYTES))
                        whole = _ends_line(piece)
                    self._lines_out += 1

    def _route(self, piece: bytes, whole: bool, *, from_client: bool) -> Routed:
        if not (whole and self._relay):
            return Routed(piece)
        with self._routing:
            return self._relay.route(piece, from_client=from_client)


def _lines(source: IO[bytes]) -> Iterator[tuple[bytes, bool]]:
    """Each line; or the pieces of one past the limit, which are carried but not read."""
    starts_line = True
    while piece := source.readline(MAX_LINE_BYTES):
        yield piece, starts_line and _ends_line(piece)
        starts_line = _ends_line(piece)


def _ends_line(piece: bytes) -> bool:
    return len(piece) < MAX_LINE_BYTES or piece.endswith(b"\n")


def _write(data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(sys.stdout.fileno(), rest) :]
