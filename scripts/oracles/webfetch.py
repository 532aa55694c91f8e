"""Checks that `webfetch` keeps every paragraph and block of code of two real manuals.

Debian's PostgreSQL and Python manuals are served on loopback, and Python's own HTML parser says what
each page holds. The argument is how many pages of each to try, evenly spread; the default is 60.
"""

import functools
import http.server
import os
import re
import subprocess
import sys
import tempfile
import threading
from html.parser import HTMLParser
from pathlib import Path

from harness import REPOSITORY, Server

CACHE = REPOSITORY / "target/oracles/webfetch"
PACKAGES = {"PostgreSQL": r"^postgresql-doc-[0-9]+$", "Python": r"^python3\.[0-9]+-doc$"}
FENCED = re.compile(r"^(`{3,})[^`\n]*\n(.*?)\n\1$", re.MULTILINE | re.DOTALL)
FOOTER = re.compile(r"\n\[Characters \d+ to \d+ of \d+; next_offset: (\d+)\]$")
#: Tags that end a paragraph, as they do in a browser.
BLOCKS = {"p", "pre", "div", "ul", "ol", "dl", "table", "blockquote"}


class Page(HTMLParser):
    """The paragraphs and blocks of code in a page's main element, or in all of it if it has none."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.paragraphs: list[str] = []
        self.blocks: list[str] = []
        self.open: list[str] | None = None
        self.has_main = 'role="main"' in html
        #: How many divs are open from the main one down.
        self.depth = 0
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "div" and (self.depth or ("role", "main") in attrs):
            self.depth += 1
        if tag in BLOCKS and self.open is not self.blocks:
            self.open = None
        if tag in ("p", "pre") and (self.depth or not self.has_main):
            self.open = self.blocks if tag == "pre" else self.paragraphs
            self.open.append("")
        elif tag == "br":
            self.handle_data("\n")

    def handle_endtag(self, tag: str) -> None:
        if tag == "div" and self.depth:
            self.depth -= 1
        if tag == "pre" or (tag in BLOCKS and self.open is self.paragraphs):
            self.open = None

    def handle_data(self, data: str) -> None:
        if self.open is not None:
            self.open[-1] += data


class Files(http.server.SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


def manual(name: str) -> list[Path]:
    """The pages of a manual, which is downloaded and unpacked on first need."""
    folder = CACHE / name
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        search = ["apt-cache", "search", "--names-only", PACKAGES[name]]
        found = subprocess.check_output(search, text=True).split()
        if not found:
            sys.exit(f"apt knows no package {PACKAGES[name]}: run apt-get update")
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            subprocess.run(["apt-get", "download", "-qq", found[0]], cwd=scratch, check=True)
            package = next(Path(scratch).glob("*.deb"))
            subprocess.run(["dpkg-deb", "-x", package, "files"], cwd=scratch, check=True)
            Path(scratch, "files").rename(folder)
    return sorted(folder.rglob("*.html"))


def fetch(server: Server, url: str) -> str:
    text, offset = "", 0
    while footer := FOOTER.search(part := server.call("webfetch", url=url, offset=offset)):
        text, offset = text + part[: footer.start()], int(footer[1])
    return text + part


def bare(text: str) -> str:
    """Text without white space, and without the characters that Markdown adds to it."""
    return re.sub(r"[\s\\`*\[\]>^]", "", text)


def missing(page: Page, markdown: str) -> list[str]:
    """What the Markdown lacks. Paragraphs and blocks must each come in the page's order."""
    lost = []
    fenced = [match[2] for match in FENCED.finditer(markdown)]
    for block in page.blocks:
        if (code := block.strip("\n")) in fenced:
            del fenced[: fenced.index(code) + 1]
        else:
            lost.append(f"code {code[:200]!r}")
    prose = re.sub(r"!\[[^\]]*\]\([^)\s]*\)", "", FENCED.sub("", markdown))
    prose, at = bare(re.sub(r"\]\([a-z]+:[^)\s]*\)", "", prose)), 0
    for paragraph in page.paragraphs:
        if (found := prose.find(bare(paragraph), at)) >= 0:
            at = found + len(bare(paragraph))
        else:
            lost.append(f"paragraph {' '.join(paragraph.split())[:200]!r}")
    return lost


def check(server: Server, origin: str, name: str, count: int) -> int:
    """Prints the tally for one manual, and returns how much was lost."""
    paths = manual(name)
    count = min(count, len(paths))
    paragraphs = blocks = losses = 0
    for path in (paths[number * len(paths) // count] for number in range(count)):
        page = Page(path.read_text())
        page.paragraphs = [text for text in page.paragraphs if text.strip()]
        page.blocks = [text for text in page.blocks if text.strip()]
        lost = missing(page, fetch(server, f"{origin}/{path.relative_to(CACHE)}"))
        for what in lost:
            print(f"{path.name}: lost {what}")
        paragraphs, blocks = paragraphs + len(page.paragraphs), blocks + len(page.blocks)
        losses += len(lost)
    print(f"{name}: {count} pages, {paragraphs} paragraphs, {blocks} blocks of code, {losses} lost")
    return losses if paragraphs and blocks else 1


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else 60
    files = http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Files, directory=str(CACHE))
    )
    threading.Thread(target=files.serve_forever, daemon=True).start()
    origin = f"http://127.0.0.1:{files.server_port}"
    with tempfile.TemporaryDirectory(prefix="toolcell-oracle-") as directory:
        home, workspace = Path(directory, "home"), Path(directory, "work")
        home.mkdir()
        workspace.mkdir()
        grant = f'version = 1\n[tools.webfetch]\nnet.http = ["{origin}"]\n'
        (home / "registry.toml").write_text(grant)
        env = {"HOME": str(home), "TOOLCELL_HOME": str(home), "TOOLCELL_PROFILE": "remote"}
        binary = Path(os.environ["TOOLCELL_BINARY"]).resolve()
        subprocess.run(
            [binary, "plugin", "inspect", "web"], env=env, capture_output=True, check=True
        )
        with Server([binary], workspace, env) as server:
            losses = sum(check(server, origin, name, count) for name in PACKAGES)
    sys.exit(1 if losses else 0)


if __name__ == "__main__":
    main()
