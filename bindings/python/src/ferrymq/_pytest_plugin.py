"""What pytest loads when the package is installed."""

from collections.abc import Iterator

import pytest

from .testing import Bus


@pytest.fixture
def ferrymq_bus() -> Iterator[Bus]:
    """A `ferrymq.testing.Bus` that only this test uses."""
    with Bus() as bus:
        yield bus
