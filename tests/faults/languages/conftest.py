"""A program in each language, the puppet, makes the calls that a test writes to its input.

It answers each with `ok [WORD]` or `error KIND TEXT`, and ends with everything open when its input
does. Bodies pass through a file. A text is also the value of the property `same`.

    connect URL                         the link `client`
    login URL                           the same, with a token provider that reads the file
    producer QUEUE, consumer QUEUE      the link of that name; a consumer has the selector `TRUE`
    text LINK, bytes LINK               send, and wait for the broker
    post LINK                           send bytes, and do not wait
    receive LINK                        answers `text` or `bytes`
    ack -, nack -, reply -, forward LINK    of the message that was received last
    close LINK
"""

import subprocess
import sys
from pathlib import Path

import pytest
from scripted import Peer

from ferrymq._errors import BY_STATUS

BUILD = Path(__file__).parents[3] / "build"
COMMANDS = {
    "c": [BUILD / "puppets/c"],
    "go": [BUILD / "puppets/go"],
    "python": [sys.executable, Path(__file__).with_name("puppet.py")],
    "java": [
        *("java", "-Xcheck:jni", "-XX:TieredStopAtLevel=1"),
        *("-cp", f"{BUILD}/java/ferrymq.jar:{BUILD}/puppets", "Puppet"),
    ],
}


class Puppet:
    def __init__(self, language, folder):
        self.file, self.log, self.peer = folder / "body", folder / "log", None
        with self.log.open("w") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            self.process = subprocess.Popen([*COMMANDS[language], self.file], bufsize=0, **pipes)

    def start(self, call):
        self.process.stdin.write(f"{call}\n".encode())

    def answer(self):
        self.peer.serve(beside=self.process.stdout)
        return self.process.stdout.readline().decode().split(maxsplit=2)

    def do(self, *calls):
        for call in calls:
            self.start(call)
            outcome = self.answer()
            assert outcome[:1] == ["ok"], (call, outcome, self.log.read_text())
        return outcome[1:]

    def fails(self, call, kind, words):
        self.start(call)
        _, named, text = self.answer()
        named = BY_STATUS[int(named)].__name__ if named.isdigit() else named
        assert named.lower().replace("_", "").removesuffix("error") == kind, text
        assert words in text
        return text

    def connect(self, options=""):
        self.do(f"connect {self.peer.url}?reconnect_delay=1ms&retry_delay=1ms&{options}")

    def send(self, link, body, how=None):
        self.file.write_bytes(body.encode() if isinstance(body, str) else body)
        self.do(f"{how or ('text' if isinstance(body, str) else 'bytes')} {link}")

    def receive(self, link):
        kind = self.do(f"receive {link}")
        return self.file.read_bytes().decode() if kind == ["text"] else self.file.read_bytes()


@pytest.fixture(scope="session", params=COMMANDS)
def language(request):
    return request.param


@pytest.fixture(scope="session")
def shared(language, tmp_path_factory):
    puppet = Puppet(language, tmp_path_factory.mktemp(language))
    with puppet.process:
        yield puppet
        puppet.process.kill()


@pytest.fixture
def peer():
    with Peer() as peer:
        yield peer


@pytest.fixture
def app(shared, peer):
    shared.peer = peer
    yield shared
    shared.start("close client")
    shared.answer()


@pytest.fixture
def new_app(language, peer, tmp_path):
    """A puppet that no other test has used."""
    puppet = Puppet(language, tmp_path)
    puppet.peer = peer
    with puppet.process:
        yield puppet
        puppet.process.kill()
