"""The Python puppet; see conftest.py."""

import sys
from pathlib import Path

import ferrymq

file, links, last = Path(sys.argv[1]), {}, None


def obey(call, name):
    global last
    match call:
        case "connect":
            links["client"] = ferrymq.connect(name)
        case "login":
            links["client"] = ferrymq.connect(name, token_provider=file.read_text)
        case "producer":
            links[name] = links["client"].producer(name)
        case "consumer":
            links[name] = links["client"].consumer(name, selector="TRUE")
        case "text":
            text = file.read_bytes().decode()
            links[name].send(ferrymq.Message(text, properties={"same": text}))
        case "bytes":
            links[name].send(file.read_bytes())
        case "post":
            links[name].send_nowait(file.read_bytes())
        case "receive":
            last = links[name].receive()
            is_text = isinstance(last.body, str)
            assert not is_text or last.properties["same"] == last.body
            file.write_bytes(last.body.encode() if is_text else last.body)
            return "text" if is_text else "bytes"
        case "ack":
            last.ack()
        case "nack":
            last.nack()
        case "reply":
            links["client"].reply(last, "")
        case "forward":
            links[name].send(last)
        case "close":
            links[name].close()
    return ""


for line in sys.stdin:
    try:
        print("ok", obey(*line.split()), flush=True)
    except ferrymq.Error as cause:
        print("error", type(cause).__name__, cause, flush=True)
