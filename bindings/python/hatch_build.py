"""Puts the native library into the wheel, and the crate that it is built from into the sdist."""

import json
import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Cargo looks for each benchmark of its manifest, even to build only the library.
CRATE_FILES = "Cargo.* LICENSE build.rs cbindgen.toml include src benches/*.rs"


def build_library(crate: Path) -> str:
    if not shutil.which("cargo"):
        raise RuntimeError("cargo is missing. Install Rust from https://rustup.rs")
    command = [
        *("cargo", "build", "--locked", "--lib", "--no-default-features"),
        f"--features={os.environ.get('FERRYMQ_FEATURES', '')}",
        f"--profile={os.environ.get('PROFILE', 'release')}",
        "--message-format=json-render-diagnostics",
    ]
    printed = subprocess.run(command, cwd=crate, check=True, stdout=subprocess.PIPE).stdout
    files: list[str] = [
        file
        for event in map(json.loads, printed.splitlines())
        for file in event.get("filenames", ())
    ]
    return next(file for file in files if file.endswith(("libferrymq.so", "libferrymq.dylib")))


def platform_of(library: str) -> str:
    """A tag that names the oldest glibc which the library runs on, if it uses one."""
    platform = re.sub("[-.]", "_", sysconfig.get_platform())
    needed = re.findall(rb"GLIBC_2\.(\d+)", Path(library).read_bytes())
    return platform.replace("linux", f"manylinux_2_{max(map(int, needed))}") if needed else platform


class BundleLibrary(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root, included = Path(self.root), build_data["force_include"]
        crate = root / "crate" if (root / "crate").exists() else root.parents[1]
        if self.target_name == "sdist":
            for pattern in CRATE_FILES.split():
                for path in crate.glob(pattern):
                    included[str(path)] = f"crate/{path.relative_to(crate)}"
            return
        library = os.environ.get("FERRYMQ_LIBRARY") or build_library(crate)
        included[library] = "ferrymq/libferrymq.so"
        included[str(crate / "LICENSE")] = "ferrymq/LICENSE"
        build_data["pure_python"] = False
        # ctypes needs no build for each version of Python.
        build_data["tag"] = f"py3-none-{platform_of(library)}"
