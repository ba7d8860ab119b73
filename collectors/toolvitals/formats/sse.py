"""Server-sent events, from bytes that arrive in pieces of any size."""

from typing import Any, Final

from toolvitals.formats.model import FormatError
from toolvitals.formats.values import decode

MAX_EVENT_BYTES: Final = 32 * 2**20
_BOM: Final = b"\xef\xbb\xbf"


class SseDecoder:
    """Gives the JSON payload of each event. Others, such as `[DONE]`, are passed over.

    >>> decoder = SseDecoder()
    >>> decoder.feed(b'data: {"a"'), decoder.feed(b': 1}\\n\\ndata: [DONE]\\n\\n')
    ([], [{'a': 1}])
    """

    def __init__(self) -> None:
        self._line = bytearray()
        self._data = bytearray()
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[Any]:
        if not chunk:
            return []
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        payloads: list[Any] = []
        for line in chunk.splitlines(keepends=True):
            self._line += line
            if line.endswith((b"\n", b"\r")):
                self._end_line(payloads)
        if len(self._line) + len(self._data) > MAX_EVENT_BYTES:
            self._line.clear()
            self._data.clear()
            raise FormatError(f"a stream event is larger than {MAX_EVENT_BYTES >> 20} MiB")
        return payloads

    def close(self) -> list[Any]:
        """The last event, where no line break followed it."""
        payloads: list[Any] = []
        self._end_line(payloads)
        self._data.clear()
        return payloads

    def _end_line(self, payloads: list[Any]) -> None:
        line = self._line.removeprefix(_BOM).rstrip()
        self._line.clear()
        if not line:
            self._data.clear()
        elif line.startswith(b"data:"):
            self._data += line[5:] + b"\n"
            # Some servers leave out the blank line, so an event ends as soon as its JSON does.
            if line.endswith((b"}", b"]")):
                try:
                    payloads.append(decode(bytes(self._data)))
                except FormatError:
                    return
                self._data.clear()
