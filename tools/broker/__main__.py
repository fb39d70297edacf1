"""Entry point of `python3 tools/broker`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    # Python put this folder on the path; importing it as a package needs its parent.
    sys.path[0] = str(Path(__file__).resolve().parent.parent)
    from broker.cli import main

    sys.exit(main(sys.argv[1:]))
