import gc
import signal
import subprocess
import threading
import weakref

import pytest

import ferrymq
from conftest import PROGRAM

QUICKLY = {"reconnect_delay": 0.01, "max_reconnect_delay": 0.05}


@pytest.fixture
def guarded(serve, tmp_path):
    """A server that takes `s3cret` from the user `ann`, as a password or a token."""
    command = [PROGRAM, "hash-password", "--iterations", "4096"]
    digest = subprocess.check_output(command, input="s3cret", text=True).strip()
    users = tmp_path / "users.toml"
    users.write_text(f'[[user]]\nname = "ann"\npassword_hash = "{digest}"\n')
    return serve("--users", users)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.parametrize("kind", ["temporary_queue", "temporary_topic"])
def test_a_restart_is_reported_and_renames_what_is_temporary(serve, kind, ending):
    server = serve()
    with ferrymq.connect(server.url, **QUICKLY) as client:
        assert client.next_change(0) is None
        inbox = getattr(client, kind)()
        name, consumer = inbox.destination, client.consumer(inbox, acknowledge="auto")
        producer = client.producer(inbox)
        server.restart(ending)
        lost, restored = client.next_change(30), client.next_change(30)
        assert (lost.kind, type(lost.error)) == ("interrupted", ferrymq.ConnectionError)
        assert (restored.kind, restored.error) == ("restored", None)
        assert server.address in restored.address
        producer.send("again")
        assert consumer.receive(10).body == "again"
        assert inbox.destination != name


def test_changes_end_when_the_client_fails_or_closes(serve):
    server = serve()
    with ferrymq.connect(server.url) as client:
        threading.Timer(0.05, client.dispose).start()
        assert list(client.changes()) == []
    client = ferrymq.connect(server.url, reconnect=False)
    server.stop()
    assert [change.kind for change in client.changes()] == ["failed"]
    with pytest.raises(ferrymq.ConnectionError):
        client.next_change(0)


def test_the_provider_is_asked_before_each_attempt_until_it_fails(guarded):
    threads = []

    def provider():
        threads.append(threading.current_thread().name)
        if len(threads) > 1:
            raise OSError("the vault is sealed")
        return "s3cret"

    client = ferrymq.connect(guarded.url, user="ann", token_provider=provider, **QUICKLY)
    guarded.stop()
    *_, last = client.changes()
    assert isinstance(last.error, ferrymq.UnauthorizedError)
    assert "OSError: the vault is sealed" in str(last.error)
    assert threads == ["ferrymq-tokens"] * 2


@pytest.mark.parametrize(
    ("provider", "kind", "words"),
    [
        (lambda: "wrong", ferrymq.UnauthorizedError, None),
        (lambda: None, ferrymq.UnauthorizedError, "the token must be a str"),
        (True, ferrymq.InvalidArgumentError, "must be callable"),
    ],
)
def test_a_bad_provider_fails_the_connect(guarded, provider, kind, words):
    with pytest.raises(kind, match=words):
        ferrymq.connect(guarded.url, user="ann", token_provider=provider)


def test_a_provider_that_refers_to_its_client_does_not_keep_it(guarded):
    threads = []

    class Application:
        def token(self):
            threads.append(threading.current_thread())
            return "s3cret"

    application = Application()
    application.client = ferrymq.connect(guarded.url, user="ann", token_provider=application.token)
    watched = weakref.ref(application.client)
    del application
    for _ in range(300):
        gc.collect()
        threads[0].join(0.1)
        if not threads[0].is_alive():
            break
    assert (watched(), threads[0].is_alive()) == (None, False)


def test_tls_files_are_paths(serve, tmp_path):
    pem = tmp_path / "server.pem"
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        " -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1"
        " -out server.pem -keyout server.key"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    server = serve("--tls-certificate", pem, "--tls-key", pem.with_suffix(".key"), scheme="amqps")
    with ferrymq.connect(server.url, tls_ca_file=pem) as client:
        client.producer("q").send("private")
    with pytest.raises(ferrymq.Error, match="certificate"):
        ferrymq.connect(server.url)


def test_each_way_to_name_a_broker_reaches_it(serve, tmp_path):
    server, stopped = serve(), serve()
    stopped.stop()
    host, port = server.address.split(":")
    jndi = tmp_path / "jndi.properties"
    jndi.write_text(f"connectionfactory.shop = {server.url}\nqueue.Orders = orders\n")
    for client, destination in [
        (ferrymq.connect(f"failover:({stopped.url},{server.url})"), "orders"),
        (ferrymq.connect(host=host, port=int(port)), "orders"),
        (ferrymq.connect(jndi_path=jndi), "jndi:Orders"),
        (ferrymq.connect(f"jndi:{jndi}"), "jndi:Orders"),
    ]:
        with client:
            client.producer(destination).send("hello")
    with ferrymq.connect(server.url) as client:
        assert len(list(client.browse("orders"))) == 4


def test_a_silent_peer_fails_a_waiting_receive(serve):
    server = serve()
    client = ferrymq.connect(server.url, idle_timeout=2, reconnect=False)
    consumer = client.consumer("q")
    server.process.send_signal(signal.SIGSTOP)
    with pytest.raises(ferrymq.ConnectionError, match="idle"):
        consumer.receive()
    assert [change.kind for change in client.changes()] == ["failed"]
