"""analyze on rustc's driver library, a binary of over 100 MB, beside objdump."""

import subprocess
from functools import partial
from pathlib import Path

from harness import REPOSITORY, Bench, duration, median_seconds, seconds

#: A function that every version of the library has, and that some of its code calls.
TARGET = "rustc_driver_impl::install_ice_hook"
QUICK = 0.1


def driver_library() -> Path:
    root = subprocess.check_output(["rustc", "--print", "sysroot"], cwd=REPOSITORY, text=True)
    return next(Path(root.strip(), "lib").glob("librustc_driver-*"))


def run(bench: Bench) -> None:
    library = driver_library()
    megabytes = library.stat().st_size / 2**20
    bench.row("the binary", f"{megabytes:.0f} MB")
    with bench.serve(library.parent) as server:
        analyze = partial(server.call, "analyze", file_path=library.name)
        info = partial(analyze, operation="info")
        time = median_seconds(info)
        bench.row("`info`", duration(time), f"under {duration(QUICK)}", time < QUICK)
        address = analyze(operation="function_at", va=TARGET).split()[0]
    # A second server, so that its peak of memory is that of the calls below alone.
    with bench.serve(library.parent) as server:
        analyze = partial(server.call, "analyze", file_path=library.name)
        analyze(operation="info")
        before = server.memory_mb("VmHWM")
        time = median_seconds(partial(analyze, operation="disassemble", va=address))
        bench.row("`disassemble`, a page", duration(time), f"under {duration(QUICK)}", time < QUICK)
        grown = server.memory_mb("VmHWM") - before
        bench.row(
            "its peak memory", f"{grown:.0f} MB", "under half the file", grown < megabytes / 2
        )
        time = median_seconds(partial(analyze, operation="disassemble", va=TARGET))
        bench.row("`disassemble`, by a demangled name", duration(time))

        xref = partial(analyze, operation="xref", target_va=address, max_results=1000)
        ours = {line.split()[0] for line in xref().split("\n") if f": call {address}" in line}
        theirs: set[str] = set()

        def objdump() -> None:
            script = 'objdump -d "$0" | grep -E "call +$1 "'
            found = subprocess.check_output(["sh", "-c", script, library, address[2:]], text=True)
            theirs.update(f"0x{line.split(':')[0].strip()}" for line in found.splitlines())

        # objdump takes minutes, so it runs once.
        pair = (median_seconds(xref, runs=3), seconds(objdump))
        calls = f"the same calls: {len(ours)}" if ours == theirs else "the calls DIFFER"
        bench.report(f"`xref` ({calls})", [pair], peer="`objdump -d` and grep", at_most=0.1)
        time = seconds(partial(analyze, operation="functions"))
        bench.row("`functions`, which decodes all the code", duration(time))
