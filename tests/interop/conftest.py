import os
import uuid

import pytest


@pytest.fixture(scope="session")
def url():
    if "FERRYMQ_TEST_URL" not in os.environ:
        pytest.exit("FERRYMQ_TEST_URL is not set: run this under tools/broker", returncode=2)
    return os.environ["FERRYMQ_TEST_URL"]


@pytest.fixture
def queue():
    return f"interop-{uuid.uuid4().hex}"
