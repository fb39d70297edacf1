import random
import ssl
import subprocess
import time
import uuid

import proton
import pytest
from scripted import (
    ACCEPTED,
    APPLICATION_PROPERTIES,
    DATA,
    MODIFIED,
    PROPERTIES,
    VALUE,
    encode,
    sections,
)


def noise(size):
    return random.Random(size).randbytes(size)


def test_a_dropped_connection_gets_its_links_selector_and_credit_back(app, peer):
    app.connect()
    app.do("producer a", "consumer b")
    before = peer.link("b")
    peer.hang_up()
    peer.offer("b", encode(DATA, b"in"))
    app.send("a", b"out")
    assert (app.receive("b"), peer.bodies()) == (b"in", [b"out"])
    assert peer.link("b") is not before
    assert [selector.value for selector in peer.link("b").source[7].values()] == ["TRUE"]


def test_a_link_that_is_detached_comes_back_or_fails_alone(app, peer):
    app.connect()
    app.do("producer a", "producer b")
    peer.detach(peer.link("a"), "amqp:link:detach-forced")
    app.send("a", b"1")
    app.send("b", b"2")
    peer.detach(peer.link("a"), "amqp:unauthorized-access")
    app.send("b", b"3")
    for _ in range(2):
        app.fails("bytes a", "unauthorized", "as scripted (amqp:unauthorized-access)")
    assert peer.bodies() == [b"1", b"2", b"3"]
    assert [link.address for link in peer.attached] == ["a", "b", "a"]


def test_replies_go_on_after_their_link_has_failed(app, peer):
    peer.offer("a", encode(PROPERTIES, ["id", None, None, None, "inbox"]) + encode(DATA, b"x"))
    app.connect()
    app.do("producer b", "consumer a", "receive a", "reply -")
    peer.detach(peer.link(None), "amqp:not-found")
    app.send("b", b"after the detach")
    app.do("reply -")
    assert [address for address, _ in peer.messages] == [None, "b", None]


def test_heartbeats_flow_while_the_application_makes_no_call(app, peer):
    peer.idle_timeout = 60
    peer.offer("a", encode(DATA, b"work"))
    app.connect("reconnect=false")
    app.do("consumer a", "receive a")
    peer.heartbeats = 0
    peer.serve(until=lambda: peer.heartbeats >= 6)
    app.do("ack -", "close client")
    assert peer.outcomes == [(ACCEPTED,)]


def test_a_close_lets_queued_sends_arrive_in_order(app, peer):
    peer.credit, bodies = 0, [b"%d" % number for number in range(100)]
    app.connect("close_timeout=60s")
    app.do("producer a")
    for body in bodies:
        app.send("a", body, "post")
    app.start("close client")
    time.sleep(0.1)
    peer.grant(peer.link("a"), 100)
    assert app.answer() == ["ok"]
    assert peer.bodies() == bodies
    assert peer.messages_at_detach in (None, 100)


def test_a_close_reports_the_sends_that_got_no_credit(app, peer):
    peer.credit = 0
    app.connect("close_timeout=100ms")
    app.do("producer a")
    for _ in range(100):
        app.send("a", b"never", "post")
    app.fails("close client", "timeout", '100 sends to "a" failed')


@pytest.mark.parametrize("kind", ["producer", "consumer"])
def test_a_close_that_is_answered_badly_ends(app, peer, kind):
    app.connect("close_timeout=60s")
    peer.detach_answer = "not closed"
    app.do(f"{kind} a", "close a", "producer b", "close client")

    peer.hang_up()
    app.connect("close_timeout=100ms")
    peer.detach_answer = None
    app.do(f"{kind} a")
    app.fails("close a", "timeout", "has not confirmed")
    app.do("close a", "producer b")
    app.send("b", b"the connection goes on")


def test_the_program_ends_quietly_with_everything_open(new_app, peer):
    new_app.connect()
    new_app.do("producer a", "consumer b")
    new_app.send("a", b"last")
    new_app.process.stdin.close()
    assert new_app.answer() == []
    assert (new_app.process.wait(60), new_app.log.read_text()) == (0, "")
    assert peer.bodies() == [b"last"]


@pytest.mark.parametrize("text", ["naïve café", "\U0001f680\U00020bb7a\0b"])
def test_text_is_a_value_and_bytes_are_data(app, peer, text):
    same = encode(APPLICATION_PROPERTIES, {"same": text})
    peer.offer("b", same + encode(VALUE, text), encode(DATA, text.encode()))
    app.connect()
    app.do("producer a", "consumer b")
    app.send("a", text)
    app.send("a", text.encode())
    first, second = (sections(message) for _, message in peer.messages)
    assert (first[VALUE], first[APPLICATION_PROPERTIES]) == (text, {"same": text})
    assert (DATA in first, second[DATA], VALUE in second) == (False, text.encode(), False)
    assert [app.receive("b"), app.receive("b")] == [text, text.encode()]


def typed(value):
    return type(value), value


def test_ids_and_properties_keep_their_types(app, peer):
    some = uuid.UUID(int=7)
    ids = [proton.ulong(7), proton.ulong(2**64 - 1), some, some.bytes, str(some)]
    values = [proton.byte(1), proton.short(1), proton.int32(-1), 2**40, proton.float32(1), 1.0]
    properties = {f"p{at}": value for at, value in enumerate([*values, True, "1"])}
    rest = encode(APPLICATION_PROPERTIES, properties) + encode(DATA, b"x")
    peer.offer("b", *(encode(PROPERTIES, [id, None, None, None, "inbox"]) + rest for id in ids))
    app.connect()
    app.do("producer a", "consumer b", *["receive b", "reply -"] * len(ids), "forward a")
    *replies, forwarded = (sections(message) for _, message in peer.messages)
    assert [typed(reply[PROPERTIES][5]) for reply in replies] == [*map(typed, ids)]
    for name, value in properties.items():
        assert typed(forwarded[APPLICATION_PROPERTIES][name]) == typed(value)


def test_credit_follows_the_application_and_a_failure_is_counted(app, peer):
    peer.offer("b", *[encode(DATA, b"x")] * 1000)
    app.connect("prefetch=10")
    app.do("producer a", "consumer b", "receive b")
    for _ in range(3):
        app.send("a", b"there and back")
    assert len(peer.queues["b"]) >= 1000 - 11
    app.do("nack -")
    peer.serve(until=lambda: peer.outcomes)
    assert peer.outcomes == [(MODIFIED, True)]


def test_windows_count_frames_and_every_count_wraps(app, peer):
    peer.max_frame, bodies = 4096, [noise((700 << 10) + number) for number in range(7)]
    peer.offer("b", *(encode(DATA, body) for body in bodies))
    app.connect("prefetch=1")
    app.do("producer a", "consumer b")
    for body in bodies:
        assert app.receive("b") == body
        app.do("ack -")
    for body in bodies[:2]:
        app.send("a", body, "post")
    app.do("close client")
    assert (peer.bodies(), peer.outcomes) == (bodies[:2], [(ACCEPTED,)] * len(bodies))


def test_messages_are_cut_to_the_frame_size_and_refused_past_the_limit(app, peer):
    peer.max_frame, peer.max_message = 512, 256 << 10
    bodies = [*map(noise, [*range(400, 1101), 200 << 10])]
    app.connect()
    app.do("producer a")
    for body in bodies:
        app.send("a", body, "post")
    app.file.write_bytes(bytes(peer.max_message + 1))
    app.fails("bytes a", "invalidargument", str(peer.max_message))
    app.send("a", b"the next")
    assert peer.bodies() == [*bodies, b"the next"]


def test_a_token_that_has_expired_is_replaced_and_one_that_stays_refused_is_final(app, peer):
    peer.token = "t0ken-old"
    app.file.write_text(peer.token)
    app.do(f"login {peer.url}?user=ann&reconnect_delay=1ms", "producer a")
    peer.token = "t0ken-new"
    app.file.write_text(peer.token)
    peer.close("amqp:unauthorized-access")
    app.do("bytes a")
    assert (peer.tokens, len(peer.messages)) == (["t0ken-old", "t0ken-new"], 1)

    peer.token = "t0ken-newest"
    peer.hang_up()
    error = app.fails("producer b", "unauthorized", "refused")
    assert peer.tokens[2:] == ["t0ken-new"]
    assert "t0ken" not in error + app.log.read_text()


# Only `openssl ca` can date a certificate in the past.
AUTHORITY = """
[past]
database = index
new_certs_dir = .
rand_serial = yes
default_md = sha256
copy_extensions = copy
policy = names
[names]
commonName = supplied
"""


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    (folder / "authority").write_text(AUTHORITY)
    (folder / "index").touch()
    new = (
        "req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={0} -keyout {0}.key"
        " -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1"
    )
    for command in (
        new.format("own") + " -x509 -out own",
        new.format("other") + " -x509 -out other",
        new.format("old") + " -out request",
        "ca -batch -config authority -name past -selfsign -keyfile old.key -in request -out old"
        " -notext -startdate 20000101000000Z -enddate 20010101000000Z",
    ):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    return folder


def test_a_certificate_that_is_not_trusted_is_sent_nothing(app, peer, certificates):
    peer.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    peer.tls.load_cert_chain(certificates / "own", certificates / "own.key")
    connect = f"connect {peer.url.replace('amqp', 'amqps')}"
    trusting = f"{connect}?tls_ca_file={certificates}"
    app.fails(connect, "unauthorized", "issuer")
    app.fails(f"{trusting}/other", "unauthorized", "issuer")
    app.fails(f"{trusting}/own&tls_server_name=localhost", "unauthorized", "name")
    assert peer.bytes_read == 0
    app.do(f"{trusting}/own", "producer a")


def test_a_certificate_that_has_expired_is_sent_nothing(app, peer, certificates):
    peer.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    peer.tls.load_cert_chain(certificates / "old", certificates / "old.key")
    url = f"{peer.url.replace('amqp', 'amqps')}?tls_ca_file={certificates}/old"
    app.fails(f"connect {url}", "unauthorized", "expired")
    assert peer.bytes_read == 0
