"""A message built in any language is read identically in the others."""

import json
import subprocess
from pathlib import Path

import pytest

import ferrymq

ROOT = Path(__file__).parents[2]
LANGUAGES = ["rust", "c", "go", "python", "java"]

LINES = (ROOT / "tests/cases/fields.jsonl").read_text(encoding="utf-8").splitlines()
SHARED = {
    number: case
    for number, case in enumerate(map(json.loads, LINES), 1)
    if case[4] == "travels" and not case[0].startswith("jms_") and not case[2].startswith("jms_")
}


def run(language, direction, url, queue):
    command = [ROOT / "build/bin" / f"cases-{language}", direction, url, queue]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("receiver", LANGUAGES)
@pytest.mark.parametrize("sender", LANGUAGES)
def test_fields_read_the_same(sender, receiver, url, queue):
    for language, direction in [(sender, "send"), (receiver, "receive")]:
        done = run(language, direction, url, queue)
        assert done.returncode == 0, done.stderr
        # A language leaves out the few cases that its types cannot express.
        assert 0.9 * len(SHARED) <= int(done.stdout) <= len(SHARED)
    with ferrymq.connect(url) as client:
        assert list(client.browse(queue)) == []


@pytest.mark.parametrize("receiver", LANGUAGES)
def test_a_difference_is_noticed(receiver, url, queue):
    line = next(line for line, case in SHARED.items() if case[2] == "type" and case[3] != "none")
    with ferrymq.connect(url) as client, client.producer(queue) as producer:
        producer.send(ferrymq.Message(type="something else", properties={"case": line}))
        producer.send(ferrymq.Message(properties={"case": 0}))
    assert run(receiver, "receive", url, queue).returncode != 0
