"""Commands under the default policy, beside the same commands with `process.confine = "off"`."""

import json
import subprocess
import sys
from pathlib import Path

from harness import Bench, Server, duration, median_seconds, seconds, toolchain_variables

UNCONFINED = 'version = 1\n[tools.bash]\nprocess.confine = "off"\n'
PEER = "no confinement"
CRATES = 'regex = "1"\nserde_json = "1"\n'
NPM_PACKAGES = ["eslint@9", "express@5", "jest@29", "typescript@5"]
#: Its source archive holds its tests.
PYTHON_PROJECT = "click==8.1.7"


class Pair:
    """Two servers in one workspace, of which only the first confines its commands."""

    def __init__(self, bench: Bench, name: str) -> None:
        self.bench = bench
        self.workspace = bench.folder(name)
        self.prepare("git init --quiet")

    def prepare(self, script: str) -> None:
        command = ["bash", "-ec", script]
        env = self.bench.env
        subprocess.run(command, cwd=self.workspace, env=env, stdout=subprocess.DEVNULL, check=True)

    def serve(self, *flags: str | Path) -> Server:
        return self.bench.serve(self.workspace, "--profile", "coding", *flags)

    def compare(
        self, work: str, command: str, *, at_most: float | None, runs: int, reset: str = ""
    ) -> None:
        """`reset` runs before each run, and is not timed."""
        registry = self.bench.directory / "unconfined.toml"
        registry.write_text(UNCONFINED)

        def timed(server: Server) -> float:
            self.prepare(reset)
            return seconds(lambda: succeed(server, command))

        with self.serve() as ours, self.serve("--registry", registry) as theirs:
            pairs = [(timed(ours), timed(theirs)) for _ in range(runs + 1)][1:]
        self.bench.report(work, pairs, peer=PEER, at_most=at_most, digits=3)


def succeed(server: Server, command: str) -> None:
    answer = server.call("bash", command=command)
    if not answer.endswith("[exit code: 0]") or "Refused" in answer:
        raise RuntimeError(f"{command}: {answer}")


def cargo(bench: Bench) -> None:
    pair = Pair(bench, "program")
    pair.prepare(f"cargo init --quiet; printf '{CRATES}' >>Cargo.toml; cargo fetch --quiet")
    work = "`cargo build` of regex and serde_json"
    pair.compare(work, "cargo build --offline", reset="rm -rf target", at_most=1.1, runs=5)


def pytest(bench: Bench) -> None:
    pair = Pair(bench, "package")
    pair.prepare(
        f"""
        export PIP_DISABLE_PIP_VERSION_CHECK=1
        {sys.executable} -m venv .venv
        .venv/bin/pip install --quiet pytest==8.3.4
        .venv/bin/pip download --quiet --no-deps --no-binary click {PYTHON_PROJECT}
        tar --extract --strip-components 1 --file click-*.tar.gz
        .venv/bin/pip install --quiet --editable .
        printf '.venv\\n__pycache__\\n' >.gitignore
        """
    )
    pair.compare("pytest on click", ".venv/bin/pytest -q", at_most=1.1, runs=15)


def npm(bench: Bench) -> None:
    pair = Pair(bench, "app")
    (pair.workspace / "package.json").write_text(json.dumps({"name": "app", "private": True}))
    pair.prepare(f"echo node_modules >.gitignore; npm install --silent {' '.join(NPM_PACKAGES)}")
    files = sum(path.is_file() for path in (pair.workspace / "node_modules").rglob("*"))
    work = f"`npm ci` of {files:,} files, from npm's cache"
    command = "npm ci --offline --no-audit --no-fund"
    pair.compare(work, command, reset="rm -rf node_modules", at_most=1.1, runs=9)


def git(bench: Bench) -> None:
    pair = Pair(bench, "tree")
    for number in range(30_000):
        folder = bench.folder(f"tree/part{number // 1000}/module{number // 10}")
        (folder / f"file{number}.txt").write_text(f"{number}\n")
    identity = "-c user.name=Bench -c user.email=bench@example.org -c gc.auto=0"
    pair.prepare(f"git add .; git {identity} commit --quiet -m files; sleep 1; git status")
    pair.compare(
        "`git status` on 30,000 files in 3,000 folders", "git status", at_most=1.5, runs=31
    )


def idle(bench: Bench) -> None:
    with Pair(bench, "empty").serve() as server:
        taken = median_seconds(lambda: succeed(server, "true"), runs=501)
    bench.row("`true` in a running shell", duration(taken), "under 5 ms", taken < 0.005)


def run(bench: Bench) -> None:
    bench.env |= toolchain_variables()
    for measure in (idle, git, pytest, npm, cargo):
        measure(bench)
