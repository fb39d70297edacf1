import doctest
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import ferrymq

GUIDE = (Path(__file__).parents[3] / "docs/python.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)


def test_the_guide_runs_from_top_to_bottom(tmp_path):
    assert EXAMPLES
    command = [sys.executable, "-c", "\n".join(EXAMPLES)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_packages_docstring_runs():
    assert doctest.testmod(ferrymq) == (0, 3)
    assert doctest.testmod(ferrymq.aio) == (0, 3)


def test_the_guides_test_passes_under_pytest(tmp_path):
    (test,) = [example for example in EXAMPLES if "def test_" in example]
    (tmp_path / "test_guide.py").write_text(f"import ferrymq\n{test}")
    command = [sys.executable, "-m", "pytest", "-q"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert "1 passed" in done.stdout


@pytest.mark.parametrize("name", ["Client", "Consumer", "Producer", "Request", "Transaction"])
def test_asyncio_has_every_blocking_call_with_the_same_parameters(name):
    def shape(kind):
        members = inspect.getmembers(kind, inspect.isfunction)
        return {key: [*inspect.signature(it).parameters] for key, it in members if key[0] != "_"}

    assert shape(getattr(ferrymq.aio, name)) == shape(getattr(ferrymq, name))


MODULES = ferrymq, ferrymq.aio, ferrymq.testing


@pytest.mark.parametrize("public", [getattr(it, name) for it in MODULES for name in it.__all__])
def test_everything_public_has_a_docstring(public):
    assert public.__doc__
    for base in getattr(public, "__mro__", ()):
        for member, value in vars(base).items() if base.__module__.startswith("ferrymq") else ():
            assert member.startswith("_") or value.__doc__, member
