"""The list of what the shared library exports, which `make check-symbols` holds it to."""

import re

from tables import ROOT, Tables


def generate(_: Tables) -> dict[str, str]:
    header = (ROOT / "include/ferrymq.h").read_text(encoding="utf-8")
    code = re.sub(r"/\*.*?\*/", "", header, flags=re.DOTALL)
    names = sorted(["JNI_OnLoad", *re.findall(r"\b(ferry_\w+)\(", code)])
    return {"packaging/symbols.txt": "\n".join(names) + "\n"}
