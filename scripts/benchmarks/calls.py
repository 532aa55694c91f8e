"""Start-up, small calls and memory, beside the official filesystem server."""

import itertools
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from harness import REPOSITORY, Bench, Server, duration, seconds

PEER = "@modelcontextprotocol/server-filesystem"
PEER_VERSION = "2026.8.31"
OFFICIAL = "the official server"


def official(bench: Bench, workspace: Path) -> Server:
    prefix = REPOSITORY / "target/bench-tools"
    script = prefix / "node_modules" / PEER / "dist/index.js"
    if not script.exists():
        install = ["npm", "install", "--silent", "--prefix", str(prefix), f"{PEER}@{PEER_VERSION}"]
        subprocess.run(install, check=True)
    return Server(["node", script, workspace], workspace, bench.env)


def time_to_list(start: Callable[[], Server]) -> float:
    began = time.perf_counter()
    with start() as server:
        server.request("tools/list", {})
        return time.perf_counter() - began


def starts(bench: Bench, workspace: Path) -> None:
    def ours() -> Server:
        return bench.serve(workspace, "--profile", "core")

    def empty_cache() -> None:
        shutil.rmtree(bench.home / "cache", ignore_errors=True)

    def pair(prepare: Callable[[], None]) -> tuple[float, float]:
        prepare()
        return time_to_list(ours), time_to_list(lambda: official(bench, workspace))

    def first_read() -> float:
        empty_cache()
        with ours() as server:
            return seconds(lambda: server.call("read", file_path="file.txt"))

    pair(empty_cache)
    cold = [pair(empty_cache) for _ in range(9)]
    bench.report("start to `tools/list`, empty cache", cold, peer=OFFICIAL, at_most=1 / 10)
    first = statistics.median(first_read() for _ in range(5))
    bench.row("first `read`, empty cache", duration(first), "under 3 s", first < 3)
    warm = [pair(lambda: None) for _ in range(9)]
    bench.report("start to `tools/list`", warm, peer=OFFICIAL, at_most=1 / 30)


def round_trips(bench: Bench, workspace: Path, ours: Server, theirs: Server) -> None:
    path = str(workspace / "file.txt")
    bench.compare(
        "`read` of 4 KB, round trip",
        lambda: ours.call("read", file_path=path),
        lambda: theirs.call("read_text_file", path=path),
        peer=OFFICIAL,
        at_most=0.5,
        runs=1000,
    )
    # The two take turns, so each undoes the other's edit.
    change = {"oldText": "line 40 ", "newText": "LINE 40 "}
    bench.compare(
        "`edit` of it, journal included",
        lambda: ours.call("edit", file_path=path, old_string="LINE 40 ", new_string="line 40 "),
        lambda: theirs.call("edit_file", path=path, edits=[change]),
        peer=OFFICIAL,
        at_most=1,
        runs=1000,
    )


def a_day_of_calls(bench: Bench, workspace: Path, ours: Server) -> None:
    """10,000 mixed calls, one in 500 of them on a 50 MB file."""
    (workspace / "large.log").write_text("0123456789 abcdefghi\n" * 2_500_000 + "end\n")
    shutil.copytree(REPOSITORY / "host", workspace / "host")
    for number, word in zip(range(2000), itertools.cycle(["fn", "struct", "impl", "pub"])):
        ours.call("read", file_path="host/cli/build.rs")
        ours.call("grep", pattern=rf"{word} \w+", path="host")
        ours.call("glob", pattern="**/*.rs")
        ours.call("write", file_path="note.txt", content=f"note {number}\n" * 200)
        if number % 100:
            ours.call(
                "edit", file_path="note.txt", old_string="n", new_string="N", replace_all=True
            )
        else:
            ours.call("edit", file_path="large.log", old_string="end", new_string="end.")
    time.sleep(3)
    bench.row("resident memory 3 s after 10,000 calls", f"{ours.memory_mb():.0f} MB")
    time.sleep(25)
    size = ours.memory_mb()
    measured = f"{size:.0f} MB, of which {ours.memory_mb('RssAnon'):.0f} MB is not backed by a file"
    bench.row("the same, once idle", measured, "under 30 MB", size < 30)


def run(bench: Bench) -> None:
    workspace = bench.folder("work")
    lines = (f"LINE {number} of a file that an agent reads and edits now\n" for number in range(82))
    (workspace / "file.txt").write_text("".join(lines))
    starts(bench, workspace)
    with bench.serve(workspace, "--profile", "core") as ours, official(bench, workspace) as theirs:
        round_trips(bench, workspace, ours, theirs)
        bench.row("resident memory of the official server", f"{theirs.memory_mb():.0f} MB")
        a_day_of_calls(bench, workspace, ours)
