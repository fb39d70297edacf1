"""An AMQP peer that shares no code with ferrymq. A test changes its attributes to script it.

It has no thread, and works only within `serve`.
"""

import select
import socket
import struct
from collections import deque
from dataclasses import dataclass, field

from proton import UNDESCRIBED, Array, Data, Described, symbol, ubyte, uint, ulong, ushort

OPEN, BEGIN, ATTACH, FLOW, TRANSFER, DISPOSITION, DETACH, END, CLOSE = range(0x10, 0x19)
ERROR, ACCEPTED, MODIFIED = 0x1D, 0x24, 0x27
MECHANISMS, INIT, OUTCOME = 0x40, 0x41, 0x44
PROPERTIES, APPLICATION_PROPERTIES, DATA, VALUE = 0x73, 0x74, 0x75, 0x77

PATIENCE = 60
# Every count of its own wraps within a few messages.
FIRST = 2**32 - 5


def serial(number):
    return uint(number % 2**32)


def under_way(sent, seen):
    count = serial(sent - (FIRST if seen is None else seen))
    assert count < 2**20
    return count


def encode(code, value):
    data = Data()
    data.put_object(Described(ulong(code), value))
    return data.encode()


def copied(value):
    """Proton gives bytes as views of memory that it then frees."""
    if isinstance(value, list):
        return [*map(copied, value)]
    return bytes(value) if isinstance(value, memoryview) else value


def decode(encoded):
    """The descriptor and value at the start, and the rest."""
    data = Data()
    size = data.decode(encoded)
    data.rewind()
    data.next()
    described = data.get_object()
    return described.descriptor, copied(described.value), encoded[size:]


def sections(message):
    found = {}
    while message:
        code, value, message = decode(message)
        assert code not in found
        found[code] = value
    return found


def symbols(*names):
    return Array(UNDESCRIBED, Data.SYMBOL, *map(symbol, names))


@dataclass
class Session:
    channel: int
    next_incoming: int
    peer_window: int
    window: int
    next_outgoing: int = FIRST
    next_delivery: int = FIRST


@dataclass
class Link:
    session: Session
    handle: int
    address: str
    source: list
    is_consumer: bool
    count: int = FIRST
    credit: int = 0
    is_detached: bool = False
    delivery: int | None = None
    parts: list = field(default_factory=list)


class Peer:
    max_frame = 65_536
    max_message = 8 << 20
    idle_timeout = None
    window = 100
    credit = 1000
    # `closed` is the proper answer to a closing detach, and None is no answer.
    detach_answer = "closed"
    tls = None
    # The one bearer token that it takes. With None, it takes anyone.
    token = None

    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"amqp://127.0.0.1:{self.listener.getsockname()[1]}"
        self.socket, self.heartbeats, self.bytes_read = None, 0, 0
        # What it offers, by address; and what it has seen.
        self.queues, self.attached, self.messages, self.outcomes = {}, [], [], []
        self.messages_at_detach, self.tokens = None, []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.hang_up()
        self.listener.close()

    def hang_up(self):
        if self.socket:
            self.socket.close()
        self.socket = None

    def bodies(self):
        return [sections(message)[DATA] for _, message in self.messages]

    def link(self, address):
        return next(link for link in reversed(self.attached) if link.address == address)

    def offer(self, address, *messages):
        self.queues.setdefault(address, deque()).extend(messages)

    def serve(self, until=lambda: False, beside=None):
        """Works until a condition holds, or another file is readable."""
        while not until():
            if self.socket:
                self._deliver()
            watched = [beside, self.socket or self.listener]
            ready = select.select([each for each in watched if each], [], [], PATIENCE)[0]
            assert ready, "nothing happens"
            if beside in ready:
                return
            try:
                self._read() if self.socket else self._accept()
            except OSError:
                self.hang_up()

    def detach(self, link, condition):
        link.is_detached = True
        error = Described(ulong(ERROR), [symbol(condition), "as scripted"])
        self._write(link.session.channel, DETACH, [uint(link.handle), True, error])

    def close(self, condition):
        self._write(0, CLOSE, [Described(ulong(ERROR), [symbol(condition), "as scripted"])])
        self.hang_up()

    def grant(self, link, credit):
        link.credit = credit
        self._flow(link.session, uint(link.handle), serial(link.count), uint(credit))

    def _accept(self):
        self.socket = self.listener.accept()[0]
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self.socket.settimeout(PATIENCE)
        self.input, self.sessions, self.links = b"", {}, {}
        if self.tls:
            self.socket = self.tls.wrap_socket(self.socket, server_side=True)

    def _write(self, channel, code, fields, payload=b""):
        body = encode(code, fields) + payload
        self.socket.sendall(struct.pack(">IBBH", 8 + len(body), 2, code > CLOSE, channel) + body)

    def _flow(self, session, *of_link):
        counts = session.next_incoming, session.window, session.next_outgoing, 2**31 - 1
        self._write(session.channel, FLOW, [*map(serial, counts), *of_link])

    def _read(self):
        if not (more := self.socket.recv(1 << 16)):
            return self.hang_up()
        self.bytes_read += len(more)
        self.input += more
        while len(self.input) >= 8:
            if self.input.startswith(b"AMQP"):
                header, self.input = self.input[:8], self.input[8:]
                self.socket.sendall(header)
                if header[4] == 3:
                    self._write(0, MECHANISMS, [symbols("XOAUTH2" if self.token else "ANONYMOUS")])
                continue
            size, offset, _, channel = struct.unpack_from(">IBBH", self.input)
            assert size <= self.max_frame
            if len(self.input) < size:
                return
            body, self.input = self.input[4 * offset : size], self.input[size:]
            if body:
                code, fields, payload = decode(body)
                self._handle(channel, code, fields + [None] * 14, payload)
            else:
                self.heartbeats += 1

    def _handle(self, channel, code, fields, payload):
        session = self.sessions.get(channel)
        if code == INIT and self.token:
            self.tokens.append(fields[1].decode().partition("auth=Bearer ")[2].rstrip("\1"))
            self._write(0, OUTCOME, [ubyte(self.tokens[-1] != self.token)])
        elif code == INIT:
            self._write(0, OUTCOME, [ubyte(0)])
        elif code == OPEN:
            limits = [uint(self.max_frame), None, self.idle_timeout and uint(self.idle_timeout)]
            self._write(0, OPEN, ["peer", None, *limits, None, None, symbols("ANONYMOUS-RELAY")])
        elif code == BEGIN:
            self.sessions[channel] = Session(channel, fields[1], fields[2], self.window)
            counts = FIRST, self.window, 2**31 - 1
            self._write(channel, BEGIN, [ushort(channel), *map(uint, counts)])
        elif code == ATTACH:
            self._attach(session, fields)
        elif code == FLOW:
            self._take_flow(session, fields)
        elif code == TRANSFER:
            self._take_transfer(self.links[channel, fields[0]], fields, payload)
        elif code == DISPOSITION:
            count = serial((fields[1] if fields[2] is None else fields[2]) - fields[1]) + 1
            self.outcomes += [(fields[4].descriptor, *fields[4].value[:1])] * count
        elif code == DETACH:
            link = self.links.pop((channel, fields[0]))
            self.messages_at_detach = len(self.messages)
            if self.detach_answer and not link.is_detached:
                self._write(channel, DETACH, [fields[0], self.detach_answer == "closed"])
        elif code in (END, CLOSE):
            self._write(channel, code, [])

    def _attach(self, session, fields):
        name, handle, is_consumer, sends, receives, source, target = fields[:7]
        address = (source if is_consumer else target).value[:1] or [None]
        link = Link(session, handle, address[0], source.value, bool(is_consumer))
        self.links[session.channel, handle] = link
        self.attached.append(link)
        answer = [name, handle, not is_consumer, sends, receives, source, target, None, None]
        self._write(session.channel, ATTACH, [*answer, uint(FIRST), ulong(self.max_message)])
        if not is_consumer:
            link.count = fields[9]
            self.grant(link, self.credit)

    def _take_flow(self, session, fields):
        session.peer_window = fields[1] - under_way(session.next_outgoing, fields[0])
        if (link := self.links.get((session.channel, fields[4]))) and link.is_consumer:
            link.credit = fields[6] - under_way(link.count, fields[5])
            if fields[8]:
                self._deliver()
                link.count += max(link.credit, 0)
                self.grant(link, 0)

    def _take_transfer(self, link, fields, payload):
        session = link.session
        assert session.window > 0
        session.next_incoming += 1
        session.window -= 1
        # It is opened only when it has run dry, so a sender that counts wrongly stalls or overruns.
        if not session.window:
            session.window = self.window
            self._flow(session)
        if link.is_detached:
            return
        link.delivery = link.delivery if link.parts else fields[1]
        link.parts.append(payload)
        if not fields[5]:
            assert link.credit > 0
            link.count, link.credit = link.count + 1, link.credit - 1
            self.messages.append((link.address, b"".join(link.parts)))
            link.parts.clear()
            accepted = Described(ulong(ACCEPTED), [])
            self._write(session.channel, DISPOSITION, [True, link.delivery, None, True, accepted])

    def _deliver(self):
        room = self.max_frame - 64
        for link in self.links.values():
            session, waiting = link.session, self.queues.get(link.address)
            while link.is_consumer and link.credit > 0 and waiting:
                message, delivery = waiting.popleft(), serial(session.next_delivery)
                for start in range(0, len(message), room):
                    assert session.peer_window > 0
                    more = start + room < len(message)
                    fields = [uint(link.handle), delivery, b"%d" % delivery, uint(0), False, more]
                    self._write(session.channel, TRANSFER, fields, message[start : start + room])
                    session.next_outgoing += 1
                    session.peer_window -= 1
                session.next_delivery += 1
                link.count, link.credit = link.count + 1, link.credit - 1
