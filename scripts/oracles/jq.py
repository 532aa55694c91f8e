"""Compares `query` with jq on every example in jq's manual.

jq and its manual are fetched from conda-forge with micromamba. Each argument names a further file of
cases, in the form of jq's own `tests/jq.test`. `query` must give jq's values, fail where jq fails, or
say that something is not supported or is over a limit.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from harness import REPOSITORY, Server

PREFIX = REPOSITORY / "target/oracles/jq"


class Case(NamedTuple):
    query: str
    document: str


def fetch_jq() -> None:
    if not (PREFIX / "bin/jq").exists():
        create = ["micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge"]
        subprocess.run([*create, "--prefix", str(PREFIX), "jq=1.8"], check=True)


def manual_cases() -> list[Case]:
    page = (PREFIX / "share/man/man1/jq.1").read_text()
    page = re.sub(r"\\([-.'e&])", lambda it: {"e": "\\", "&": ""}.get(it[1], it[1]), page)
    examples = re.findall(r"^jq '((?:.+\n)*?.*)'\n   (.*)\n=>", page, re.MULTILINE)
    cases = [Case(*example) for example in examples]
    if len(cases) != page.count("\n=>"):
        sys.exit("some of the manual's examples were not understood")
    return cases


def file_cases(path: Path) -> list[Case]:
    cases = []
    for block in re.split(r"\n\s*\n", path.read_text(errors="replace")):
        match [line for line in block.split("\n") if line and not line.startswith("#")]:
            case [mark, query, *_] if mark.startswith("%%FAIL"):
                cases.append(Case(query, "null"))
            case [query, document, *_]:
                cases.append(Case(query, document))
    return cases


def values(text: str) -> list[object] | str:
    """The JSON values in a text, with their order of keys, or else the text."""
    decoder = json.JSONDecoder(
        # The last digits of `sin` and its like depend on the C library.
        parse_float=lambda it: ("number", Decimal(f"{Decimal(it):.14e}")),
        parse_int=lambda it: ("number", Decimal(it)),
        parse_constant=lambda it: ("not JSON", it),
        object_pairs_hook=lambda pairs: ("object", pairs),
    )
    found, rest = [], text.strip()
    try:
        while rest:
            value, end = decoder.raw_decode(rest)
            found.append(value)
            rest = rest[end:].lstrip()
    except (ValueError, RecursionError):
        return text
    return found


def judge(server: Server, workspace: Path, case: Case) -> str:
    (workspace / "input.json").write_text(case.document)
    command = [str(PREFIX / "bin/jq"), "--compact-output", "--", case.query, "input.json"]
    theirs = subprocess.run(command, cwd=workspace, capture_output=True, text=True, check=False)
    arguments = {"file_path": "input.json", "query": case.query}
    result = server.request("tools/call", {"name": "query", "arguments": arguments})
    ours = result["content"][0]["text"].replace("[The filter gave no values.]", "")
    if not result.get("isError"):
        agrees = theirs.returncode == 0 and values(ours) == values(theirs.stdout)
    elif theirs.returncode == 0 and re.search("is not supported|over (the|a) limit", ours):
        print(f"not supported: {case.query}\n  {ours}")
        return "not supported"
    else:
        agrees = theirs.returncode != 0
    if not agrees:
        print(f"differs: {case.query}\n  input {case.document[:300]}\n  query {ours[:600]}")
        print(f"  jq    {(theirs.stdout + theirs.stderr).strip()[:600]}")
    return "agree" if agrees else "differ"


def main() -> None:
    fetch_jq()
    suites = {"jq's manual": manual_cases(), **{it: file_cases(Path(it)) for it in sys.argv[1:]}}
    command = [str(Path(os.environ["TOOLCELL_BINARY"]).resolve())]
    tallies = {}
    with tempfile.TemporaryDirectory(prefix="toolcell-oracle-") as directory:
        home, workspace = (Path(directory).resolve() / name for name in ("home", "work"))
        home.mkdir()
        workspace.mkdir()
        env = {"PATH": os.environ["PATH"], "HOME": str(home), "TOOLCELL_PROFILE": "full"}
        # Compiled ahead, the plugin cannot make the first call slow enough to become a job.
        inspect = [*command, "plugin", "inspect", "inspect"]
        subprocess.run(inspect, env=env, stdout=subprocess.DEVNULL, check=True)
        with Server(command, workspace, env) as server:
            for name, cases in suites.items():
                tallies[name] = Counter(judge(server, workspace, case) for case in cases)
    for name, tally in tallies.items():
        counts = ", ".join(f"{tally[it]} {it}" for it in ("agree", "not supported", "differ"))
        print(f"{name}: {counts}")
    sys.exit(any(tally["differ"] for tally in tallies.values()))


if __name__ == "__main__":
    main()
