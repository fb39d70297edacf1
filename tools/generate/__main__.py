"""Writes the files that come from the Rust tables, or checks that they are current.

Each module in `outputs/` has `generate(tables) -> dict[str, str]`, which gives the text of its
files by their paths from the top of the repository.
"""

import argparse
import importlib
import pkgutil
import sys
from pathlib import Path

from tables import ROOT, Tables


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/generate", description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if a file is stale")
    parser.add_argument("outputs", nargs="*", help="modules to run; all by default")
    arguments = parser.parse_args()

    folder = Path(__file__).parent / "outputs"
    known = [module.name for module in pkgutil.iter_modules([str(folder)])]
    if unknown := set(arguments.outputs) - set(known):
        parser.error(f"no output {', '.join(sorted(unknown))}; there are {', '.join(known)}")

    tables = Tables.load()
    stale = []
    for name in arguments.outputs or known:
        files: dict[str, str] = importlib.import_module(f"outputs.{name}").generate(tables)
        for relative, text in files.items():
            path = ROOT / relative
            if not path.exists() or path.read_text(encoding="utf-8") != text:
                stale.append(relative)
                if not arguments.check:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_text(text, encoding="utf-8")

    for relative in stale:
        print(
            f"{relative} is stale: run tools/generate" if arguments.check else f"wrote {relative}"
        )
    return 1 if arguments.check and stale else 0


sys.exit(main())
