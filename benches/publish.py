"""Usage: publish.py OUT... PAGE

Writes the rows of runs into a page of the docs. A later row replaces an earlier one of its kind.
"""

import json
import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.append(str(Path(__file__).resolve().parent.parent / "tools"))
    from harness.pages import publish
    from harness.report import Row

    if len(sys.argv) < 3:
        sys.exit(__doc__)
    *runs, page = map(Path, sys.argv[1:])
    try:
        rows = [Row(**json.loads(line)) for run in runs for line in run.read_text().splitlines()]
        latest = {(it.case, it.interface, it.direction, it.variant, it.peer): it for it in rows}
        publish(list(latest.values()), page)
    except (OSError, ValueError, TypeError) as error:
        sys.exit(f"publish: {error}")
