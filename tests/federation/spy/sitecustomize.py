"""Loaded by every Python process of the test consortium. It notes each address that the process
uses, and in the server also each frame that arrives, as it is once decrypted."""

import json
import os
import sys

_FOLDER = os.environ["SPY_FOLDER"]
_FLAGS = os.O_WRONLY | os.O_APPEND | os.O_CREAT
_addresses = os.open(f"{_FOLDER}/addresses", _FLAGS)
_program = next((word for word in sys.orig_argv if word.startswith("nvflare.")), "oncofed")


def _note(event, arguments):
    if event in ("socket.connect", "socket.bind", "socket.sendto", "socket.sendmsg"):
        address = arguments[1]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        address = arguments[0], None
    else:
        return
    if isinstance(address, tuple):
        line = json.dumps([_program.split(".")[-1], event, *address[:2]])
        os.write(_addresses, line.encode() + b"\n")


sys.addaudithook(_note)

if _program.endswith("server_train"):
    from nvflare.fuel.f3.sfm.conn_manager import ConnManager

    _frames, _process = os.open(f"{_FOLDER}/frames", _FLAGS), ConnManager.process_frame_task

    def _record(self, connection, frame):
        os.write(_frames, frame)
        _process(self, connection, frame)

    ConnManager.process_frame_task = _record
