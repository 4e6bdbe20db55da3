"""Several server processes on one port, with the visitors dealt to them in turn.

A visitor stays with one process for as long as their WebSocket is open. Processes that race to
accept connections share a class unevenly, and the one with most of it falls behind.
"""

import itertools
import os
import selectors
import signal
import socket
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

from tornado.httpserver import HTTPServer
from tornado.ioloop import IOLoop
from tornado.iostream import IOStream

_SILENCE = 60.0  # seconds, after which a connection that has said nothing is closed


def _work(channel: socket.socket, make_server: Callable[[], HTTPServer]) -> None:
    """Serve the connections that come down the channel, until the dealer closes it."""
    server, loop = make_server(), IOLoop.current()
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def take(*_: object) -> None:
        word, descriptors, *_rest = socket.recv_fds(channel, 1, 1)
        if not word:
            loop.stop()
        for descriptor in descriptors:
            connection = socket.socket(fileno=descriptor)
            connection.set_inheritable(False)
            with suppress(OSError):  # it may have been reset already
                server.handle_stream(IOStream(connection), connection.getpeername())

    loop.add_handler(channel, take, IOLoop.READ)
    loop.start()


class Dealer:
    """Accepts connections, and hands each to one of `count` forked processes."""

    def __init__(
        self, listeners: Sequence[socket.socket], count: int, make_server: Callable[[], HTTPServer]
    ) -> None:
        self._listeners, self._make_server = listeners, make_server
        self._waiting: dict[socket.socket, float] = {}
        self._channels: dict[int, socket.socket] = {}
        self._turns = {is_socket: itertools.cycle(range(count)) for is_socket in (False, True)}
        self._selector = selectors.PollSelector()
        for listener in listeners:
            self._selector.register(listener, selectors.EVENT_READ)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that no process lingers as a zombie
        for seat in range(count):
            self._fork(seat)

    def _fork(self, seat: int) -> None:
        self._channels[seat], theirs = socket.socketpair()
        if os.fork():
            theirs.close()
            return
        try:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for inherited in *self._listeners, *self._waiting, *self._channels.values():
                inherited.close()
            _work(theirs, self._make_server)
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(0)

    def _deal(self, connection: socket.socket) -> None:
        is_socket = b"upgrade: websocket" in connection.recv(8192, socket.MSG_PEEK).lower()
        seat = next(self._turns[is_socket])
        try:
            socket.send_fds(self._channels[seat], [b"."], [connection.fileno()])
        except ConnectionError:  # that process has died
            self._channels[seat].close()
            self._fork(seat)
            socket.send_fds(self._channels[seat], [b"."], [connection.fileno()])

    def _drop(self, connection: socket.socket) -> None:
        self._selector.unregister(connection)
        del self._waiting[connection]
        connection.close()

    def run(self) -> NoReturn:
        """Deal until interrupted. However this process ends, the others end with it."""
        while True:
            ready = {key.fileobj for key, _ in self._selector.select(_SILENCE)}
            for connection, since in list(self._waiting.items()):
                if connection in ready:
                    with suppress(OSError):
                        self._deal(connection)
                if connection in ready or time.monotonic() - since > _SILENCE:
                    self._drop(connection)
            for listener in (x for x in self._listeners if x in ready):
                with suppress(OSError):
                    connection, _ = listener.accept()
                    self._waiting[connection] = time.monotonic()
                    self._selector.register(connection, selectors.EVENT_READ)
