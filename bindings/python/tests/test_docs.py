import doctest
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


@pytest.mark.parametrize("name", ferrymq.__all__)
def test_everything_public_has_a_docstring(name):
    public = getattr(ferrymq, name)
    assert public.__doc__
    for base in getattr(public, "__mro__", ()):
        for member, value in vars(base).items() if base.__module__.startswith("ferrymq") else ():
            assert member.startswith("_") or value.__doc__, member
