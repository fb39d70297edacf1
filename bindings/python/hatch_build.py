"""Puts the native library into the wheel: the one that FERRYMQ_LIBRARY names, or a new build."""

import json
import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def build_library(crate: Path) -> str:
    if not shutil.which("cargo"):
        raise RuntimeError("cargo is missing. Install Rust from https://rustup.rs")
    command = "cargo build --release --locked --lib --message-format=json-render-diagnostics"
    printed = subprocess.run(command.split(), cwd=crate, check=True, stdout=subprocess.PIPE).stdout
    files: list[str] = [
        file
        for event in map(json.loads, printed.splitlines())
        for file in event.get("filenames", ())
    ]
    return next(file for file in files if file.endswith(("libferrymq.so", "libferrymq.dylib")))


class BundleLibrary(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        crate = Path(self.root).parents[1]
        library = os.environ.get("FERRYMQ_LIBRARY") or build_library(crate)
        build_data["force_include"][library] = "ferrymq/libferrymq.so"
        build_data["force_include"][str(crate / "LICENSE")] = "ferrymq/LICENSE"
        build_data["pure_python"] = False
        # ctypes needs no build for each version of Python.
        build_data["tag"] = "py3-none-" + re.sub("[-.]", "_", sysconfig.get_platform())
