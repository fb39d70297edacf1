"""Where each benchmark program lives, and how it is built."""

import os
import shlex
import sys
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import broker
from broker import BUILD, ROOT, SetupError, cached, run_tool

SOURCES = ROOT / "benches"
OUTPUT = BUILD / "bench"
PROTON = "python-qpid-proton==0.40.0"
PIP = [sys.executable, "-m", "pip"]
CC = ["cc", "-O2", "-DNDEBUG"]

Command = list[str]
Builder = Callable[[], Command]


def _existing(path: Path) -> Path:
    if not path.exists():
        hint = "; `make bench` stages it" if path.is_relative_to(BUILD) else ""
        raise SetupError(f"{path.relative_to(ROOT)} is missing{hint}")
    return path


def _output(name: str) -> Path:
    OUTPUT.mkdir(parents=True, exist_ok=True)
    return OUTPUT / name


def _c(name: str, flags: list[str]) -> Command:
    program = _output(f"c-{name}")
    run_tool(
        [
            *CC,
            "-Wall",
            "-Wextra",
            "-o",
            program,
            _existing(SOURCES / "c" / f"{name}.c"),
            *flags,
        ]
    )
    return [str(program)]


def _ferry_c(name: str) -> Command:
    library = _existing(BUILD / "lib" / "libferrymq.so").parent
    return _c(
        name,
        [f"-I{BUILD}/include", f"-L{library}", f"-Wl,-rpath,{library}", "-lferrymq"],
    )


def stripped_library() -> Command:
    stripped = _output("libferrymq-stripped.so")
    run_tool(["strip", "-o", stripped, _existing(BUILD / "lib" / "libferrymq.so")])
    return [str(stripped)]


def memory_probe() -> Command:
    return [*_c("memory", [f"-I{BUILD}/include", "-ldl"]), *stripped_library()]


def _build_proton(folder: Path) -> None:
    """Proton's Python source package is the registry's only copy of its current C sources."""
    run_tool(
        [*PIP, "download", "--no-deps", "--no-binary=python-qpid-proton", PROTON],
        folder,
    )
    (archive,) = folder.glob("*.tar.gz")
    with tarfile.open(archive) as package:
        package.extractall(folder, filter="data")
    top = folder / archive.name.removesuffix(".tar.gz")
    (top / "include").rename(folder / "include")
    source = top / "src"
    stubs = ["compiler/gcc/start.c", "ssl/ssl_stub.c", "sasl/cyrus_stub.c"]
    files = [source / name for name in [*stubs, "sasl/sasl.c", "sasl/default_sasl.c"]]
    files += sorted((source / "core").rglob("*.c"))
    # Proton's own release build uses link-time optimisation.
    flags = ["-std=c99", "-flto", "-DPROTON_DECLARE_STATIC", "-Iinclude", f"-I{source}"]
    run_tool(
        [*CC, *flags, "-r", "-flinker-output=nolto-rel", "-o", "proton.o", *files],
        folder,
    )


@cache
def proton_c() -> Command:
    folder = cached("proton-c", PROTON + shlex.join(CC), _build_proton)
    return _c("proton", [f"-I{folder}/include", f"{folder}/proton.o"])


@cache
def topics() -> Command:
    # Cargo would build the whole library again, with the features that its tests ask for.
    release, program = ROOT / "target" / "release", _output("rust-topics")
    library = f"ferrymq={_existing(release / 'libferrymq.rlib')}"
    rustc: list[str | Path] = ["rustc", "-O", "--edition=2024", "--extern", library]
    run_tool([*rustc, "-L", release / "deps", "-o", program, SOURCES / "topics.rs"], ROOT)
    return [str(program)]


def _go(name: str) -> Command:
    program = _output(f"go-{name}")
    command: list[str | Path] = ["go", "build", "-o", program, "."]
    run_tool(
        command,
        _existing(SOURCES / "go" / name),
        PKG_CONFIG_PATH=f"{BUILD}/lib/pkgconfig",
    )
    return ["env", f"LD_LIBRARY_PATH={BUILD}/lib", str(program)]


def _python(name: str) -> Command:
    return [sys.executable, str(_existing(SOURCES / "python" / f"{name}.py"))]


def python_package(requirement: str) -> Path:
    """Installs a package apart from the product's, and returns its PYTHONPATH."""
    return cached(
        f"pip-{requirement.partition('=')[0]}",
        requirement + sys.version,
        lambda target: run_tool([*PIP, "install", "--target", target, requirement]),
    )


def _proton_python() -> Command:
    return ["env", f"PYTHONPATH={python_package(PROTON)}", *_python("qpid_proton")]


def _java(jars: Callable[[], str], main: str, *arguments: str) -> Command:
    source = _existing(SOURCES / "java" / f"{main}.java")
    classes, path = _output("java"), jars()
    compile_ = ["javac", "-proc:none", "-cp", path, "-sourcepath", str(source.parent)]
    run_tool([*compile_, "-d", classes, source])
    clock = _output("cpu_clock.so")
    run_tool([*CC, "-shared", "-fPIC", "-o", clock, source.parent / "cpu_clock.c"])
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"
    return [
        "java",
        "-Xms1g",
        "-Xmx4g",
        # Otherwise the side that allocates less is still faulting its heap in when it is measured.
        "-XX:+AlwaysPreTouch",
        quiet,
        f"-Dbench.clock={clock}",
        "-cp",
        f"{classes}{os.pathsep}{path}",
        main,
        *arguments,
    ]


def _ferry_jars() -> str:
    jars = _existing(BUILD / "java" / "ferrymq.jar").parent.glob("*.jar")
    return os.pathsep.join(sorted(map(str, jars)))


def artemis_in_vm() -> Command:
    return _java(broker.artemis_classpath, "JmsBench", "artemis-in-vm")


def _qpid_jms() -> Command:
    return _java(partial(broker.classpath, "qpid-jms"), "JmsBench", "qpid-jms")


@dataclass(frozen=True)
class Interface:
    """One way to use ferrymq, and the client that it is compared with."""

    language: str
    ferrymq: Builder
    peer_name: str
    peer: Builder
    scaling: Builder | None = None
    features: Builder | None = None


INTERFACES = {
    "c": Interface(
        "c",
        partial(_ferry_c, "ferry"),
        "Proton C 0.40",
        proton_c,
        partial(_ferry_c, "scaling"),
        partial(_ferry_c, "features"),
    ),
    "c-record": Interface("c", partial(_ferry_c, "ferry_record"), "Proton C 0.40", proton_c),
    "go": Interface(
        "go",
        partial(_go, "ferry"),
        "go-amqp 1.7.0",
        partial(_go, "goamqp"),
        partial(_go, "scaling"),
        partial(_go, "features"),
    ),
    "python": Interface(
        "python",
        partial(_python, "ferry"),
        "Proton Python 0.40",
        _proton_python,
        partial(_python, "scaling"),
        partial(_python, "features"),
    ),
    "python-aio": Interface(
        "python", partial(_python, "ferry_aio"), "Proton Python 0.40", _proton_python
    ),
    "java": Interface(
        "java",
        partial(_java, _ferry_jars, "JmsBench", "ferrymq"),
        "Qpid JMS 2.10.0",
        _qpid_jms,
        partial(_java, _ferry_jars, "Scaling"),
        partial(_java, _ferry_jars, "Features"),
    ),
}
