"""Lets the harness's tests import the broker launcher, as run.py does."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "tools"))
