"""Fetches and builds other people's software into build/, once."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
BUILD = ROOT / "build"


class SetupError(Exception):
    """Something could not be installed, built or started."""


def run_tool(command: Sequence[str | Path], cwd: Path = ROOT, **environment: str) -> str:
    """Runs a build tool and returns its output, which is shown only if it fails."""
    if shutil.which(command[0]) is None:
        raise SetupError(f"{command[0]} is needed, but is not on the PATH")
    result = subprocess.run(
        command,
        cwd=cwd,
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    if result.returncode != 0:
        raise SetupError(f"{command[0]} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def cached(name: str, recipe: str, fill: Callable[[Path], object]) -> Path:
    """Returns a folder that `fill` has filled, again whenever `recipe` has changed."""
    folder = BUILD / "third-party" / name
    stamp = folder / "recipe.sha256"
    digest = hashlib.sha256(recipe.encode()).hexdigest()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != digest:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            stamp.write_text(digest)
    return folder


def classpath(profile: str) -> str:
    """Returns the class path of one of the profiles of pom.xml."""
    pom = HERE / "pom.xml"

    def fetch(folder: Path) -> None:
        goal = ["dependency:copy-dependencies", f"-DoutputDirectory={folder}"]
        run_tool(
            [
                "mvn",
                "-B",
                "-q",
                "-f",
                pom,
                "-P",
                profile,
                *goal,
                "-DincludeScope=runtime",
            ]
        )

    jars = cached(profile, pom.read_text(), fetch).glob("*.jar")
    return os.pathsep.join(sorted(map(str, jars)))
