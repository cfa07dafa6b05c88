"""Whole messages between two processes of one account on one machine.

`multiprocessing.connection` does this job, but spends more on a large answer than TLS does.
"""

import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

type Buffer = bytes | bytearray | memoryview


class Pipe:
    """Raises `OSError` once the other end has gone."""

    def __init__(self, connected: socket.socket) -> None:
        self._socket = connected
        connected.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**22)

    @classmethod
    def to(cls, path: str) -> Self:
        pipe = cls(socket.socket(socket.AF_UNIX))
        try:
            pipe._socket.connect(path)
        except OSError:
            pipe.close()
            raise
        return pipe

    def send(self, message: Buffer) -> None:
        self._socket.sendall(len(message).to_bytes(8))
        if message:
            self._socket.sendall(message)

    def receive(self) -> bytes:
        return self._read(int.from_bytes(self._read(8)))

    def ask(self, message: Buffer) -> bytes:
        self.send(message)
        return self.receive()

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def _read(self, size: int) -> bytes:
        read = b""
        while len(read) < size:
            if not (more := self._socket.recv(size - len(read), socket.MSG_WAITALL)):
                raise ConnectionResetError("the other process has gone")
            read += more
        return read


@contextmanager
def listen() -> Iterator[socket.socket]:
    """In a folder that only this account can enter, and whose path is short enough for a socket."""
    with (
        tempfile.TemporaryDirectory(prefix="oncofed-") as folder,
        socket.create_server(f"{folder}/socket", family=socket.AF_UNIX) as door,
    ):
        yield door
