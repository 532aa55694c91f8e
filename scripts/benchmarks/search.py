"""grep and glob beside ripgrep, over the crates that cargo has unpacked."""

import os
import subprocess
from functools import partial
from pathlib import Path

from harness import Bench, Server

RIPGREP = ["rg", "--hidden", "--no-require-git", "-g", "!.git"]
#: Each pattern has few enough matches for one answer, so both sides search the whole tree.
PATTERNS = [
    ("one word", r"Sherlock", 1.25),
    ("a regex round a literal", r"impl\s+\w+\s+for\s+Waker\b", 1.25),
    ("`(?i)`", r"(?i)sherlock holmes", 1.25),
    ("an alternation", r"Moriarty|Lestrade|Mycroft|Baskerville", 1.25),
    ("no literal", r"[A-Z]{6} [a-z]{6} [A-Z]{6}", 2.5),
    ("no literal, Unicode classes", r"^\w{5}\s\w{5}\s\w{5}$", 2.5),
]


def ripgrep(tree: Path, *arguments: str) -> list[str]:
    done = subprocess.run([*RIPGREP, *arguments, "."], cwd=tree, capture_output=True, check=False)
    assert done.returncode < 2, done.stderr
    return [
        line.removeprefix("./") for line in done.stdout.decode(errors="replace").split("\n")[:-1]
    ]


def grep(server: Server, pattern: str) -> str:
    return server.call("grep", pattern=pattern, max_results=10_000, max_output_chars=128_000)


def places(answer: str) -> set[str]:
    """`path:line` for each match of a grouped answer."""
    groups = (group.split("\n") for group in answer.split("\n\n"))
    return {
        f"{path}:{line.split(':')[0]}"
        for path, *lines in groups
        for line in lines
        if line[:1].isdigit()
    }


def run(bench: Bench) -> None:
    tree = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo")) / "registry/src"
    files = ripgrep(tree, "--files")
    megabytes = sum((tree / name).stat().st_size for name in files) / 1e6
    bench.row("the tree", f"{megabytes:.0f} MB in {len(files):,} files")
    with bench.serve(tree) as server:
        for name, pattern, at_most in PATTERNS:
            theirs = {":".join(line.split(":")[:2]) for line in ripgrep(tree, "-n", "-e", pattern)}
            ours = places(grep(server, pattern))
            lines = (
                f"the same lines: {len(ours)}"
                if ours == theirs
                else f"{len(ours ^ theirs)} lines DIFFER"
            )
            bench.compare(
                f"`grep`, {name} ({lines})",
                partial(grep, server, pattern),
                partial(ripgrep, tree, "-n", "-e", pattern),
                peer="ripgrep",
                at_most=at_most,
            )
        pattern = "**/build.rs"
        found = server.call("glob", pattern=pattern, limit=10_000, max_output_chars=128_000)
        assert set(found.split("\n")) >= {name for name in files if name.endswith("/build.rs")}
        bench.compare(
            "`glob`",
            lambda: server.call("glob", pattern=pattern, limit=10_000, max_output_chars=128_000),
            lambda: subprocess.run(
                [*RIPGREP, "--files"], cwd=tree, stdout=subprocess.DEVNULL, check=True
            ),
            peer="`rg --files`",
            at_most=1.25,
        )
