"""Runs ferrymq and its peers in turn and compares them: see README.md."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.append(str(Path(__file__).resolve().parent.parent / "tools"))
    from harness.cli import main

    sys.exit(main())
