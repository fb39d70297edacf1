"""Usage: keeper.py FOLDER COMMAND...

Runs the command until standard input closes, then stops it and removes the folder. The launcher
holds the other end of that pipe, so the broker ends even if the launcher gets SIGKILL.
"""

import os
import shutil
import subprocess
import sys

GRACE_SECONDS = 10


def main(folder: str, *command: str) -> None:
    try:
        broker = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL)
        # With the broker as the only writer, the launcher sees at once if it exits early.
        os.close(sys.stdout.fileno())
        sys.stdin.read()
        broker.terminate()
        try:
            broker.wait(GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            broker.kill()
            broker.wait()
    finally:
        shutil.rmtree(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
