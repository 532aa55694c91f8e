"""What the benchmarks share. Every other file here has `run(bench: Bench) -> None`."""

import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

REPOSITORY = Path(__file__).resolve().parents[2]


class Server:
    """An MCP server on stdio, after its handshake."""

    def __init__(self, command: Sequence[str | Path], directory: Path, env: dict[str, str]) -> None:
        self.process = subprocess.Popen(
            command,
            cwd=directory,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.last_id = 0
        client = {"name": "bench", "version": "1"}
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
        self.request("initialize", hello)
        self.send({"method": "notifications/initialized"})

    def send(self, message: dict[str, Any]) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def request(self, method: str, params: dict[str, Any]) -> Any:
        assert self.process.stdout
        self.last_id += 1
        self.send({"id": self.last_id, "method": method, "params": params})
        while (reply := json.loads(self.process.stdout.readline())).get("id") != self.last_id:
            pass
        return reply["result"]

    def call(self, tool: str, /, **arguments: Any) -> str:
        """The text of a call that must succeed."""
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        text: str = result["content"][0]["text"]
        if result.get("isError"):
            raise RuntimeError(f"{tool} failed: {text}")
        return text

    def memory_mb(self, field: str = "VmRSS") -> float:
        """Resident memory now, or its peak for `VmHWM`."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.communicate()


class Bench:
    """The binary under test, a temporary directory, and the table of results."""

    def __init__(self, directory: Path) -> None:
        self.binary = Path(os.environ["TOOLCELL_BINARY"]).resolve()
        self.directory = directory
        #: TOOLCELL_HOME, where a benchmark may put a registry.toml.
        self.home = self.folder("toolcell")
        #: The environment for toolcell and its peers, with a temporary HOME.
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder("home")),
            "TOOLCELL_HOME": str(self.home),
        }
        # Otherwise a server would compile in the background while its peer is being timed.
        for plugin in (REPOSITORY / "plugins").iterdir():
            inspect = [str(self.binary), "plugin", "inspect", plugin.name]
            subprocess.run(inspect, env=self.env, stdout=subprocess.DEVNULL, check=True)

    def folder(self, name: str) -> Path:
        path = self.directory / name
        path.mkdir(parents=True, exist_ok=True)
        return path

    def serve(self, workspace: Path, *flags: str | Path) -> Server:
        """toolcell, under the `full` profile unless the flags name another."""
        env = {**self.env, "TOOLCELL_PROFILE": "full"}
        return Server([self.binary, *flags], workspace, env)

    @staticmethod
    def row(work: str, measured: str, target: str = "", met: bool | None = None) -> None:
        verdict = {True: "met", False: "**missed**", None: ""}[met]
        print(f"| {work} | {measured} | {target} | {verdict} |", flush=True)

    def compare(
        self,
        work: str,
        ours: Callable[[], object],
        theirs: Callable[[], object],
        *,
        peer: str,
        at_most: float | None,
        runs: int = 9,
    ) -> None:
        """Times both in turn after a warm-up, and reports the median of the pairs' ratios."""
        pairs = [(seconds(ours), seconds(theirs)) for _ in range(runs + 1)][1:]
        self.report(work, pairs, peer=peer, at_most=at_most)

    def report(
        self,
        work: str,
        pairs: list[tuple[float, float]],
        *,
        peer: str,
        at_most: float | None,
        digits: int = 2,
    ) -> None:
        ratio = statistics.median(mine / other for mine, other in pairs)
        mine, other = (statistics.median(times) for times in zip(*pairs, strict=True))
        measured = f"{ratio:.{digits}g} times {peer} ({duration(mine)} against {duration(other)})"
        if at_most is None:
            self.row(work, measured)
        else:
            self.row(work, measured, f"at most {at_most:.3g}", ratio <= at_most)


def toolchain_variables() -> dict[str, str]:
    """What leads programs to the user's Rust and certificates, although HOME is a temporary one."""
    kept = (
        "RUSTUP_HOME",
        "PYENV_ROOT",
        "SSL_CERT_FILE",
        "NODE_EXTRA_CA_CERTS",
        "REQUESTS_CA_BUNDLE",
    )
    usual = {"RUSTUP_HOME": str(Path.home() / ".rustup")}
    return usual | {name: os.environ[name] for name in kept if name in os.environ}


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_seconds(work: Callable[[], object], runs: int = 9) -> float:
    """The median time, after a warm-up."""
    work()
    return statistics.median(seconds(work) for _ in range(runs))


def duration(length: float) -> str:
    return f"{length:.3g} s" if length >= 0.9995 else f"{length * 1000:.3g} ms"


def main() -> None:
    known = sorted({path.stem for path in Path(__file__).parent.glob("*.py")} - {"harness"})
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"there is no benchmark {', '.join(unknown)}; there are {', '.join(known)}")
    for name in sys.argv[1:] or known:
        print(f"\n### {name}\n\n| work | measured | target | |\n| --- | --- | --- | --- |")
        with tempfile.TemporaryDirectory(prefix="toolcell-bench-") as directory:
            importlib.import_module(name).run(Bench(Path(directory).resolve()))


if __name__ == "__main__":
    main()
