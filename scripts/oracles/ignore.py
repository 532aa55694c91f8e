"""Checks that `glob` lists what git does, on generated trees.

Each tree has nested repositories, submodules and linked work trees, every kind of ignore file, and
tracked files that the rules match. The oracle is `git ls-files -co --exclude-standard`, asked again
inside each repository that it lists.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

FOLDERS = ["lib", "Lib", "src", "gen", "a b", "doc.d", "caf\u00e9", "cafe\u0301", "[x]"]
FILES = [
    *["m.py", "M.PY", "a.js", "a.map", "x.log", "X.Log", "keep.log", "lib", "gen", "a1", "b2"],
    *["a.{js,map}", "#note", "!bang", "$cash", "end ", " lead", "tab\t", "st*r", "q?", "a]", "-"],
    *["back\\slash", "Icon", "Icon\r", "\u00e9.txt", "e\u0301.txt", "\udce9.txt", "\ud55c.md"],
]
# None has `**` straight after a plain letter. Before a `/`, git 2.47 departs from its manual there.
PATTERNS = [
    *["*.log", "*.LOG", "*.py", "*.{js,map}", "a.*", "*", "**", "*.*", "?", "??", "?.txt"],
    *["[ab][0-9]", "[!a]?", "[^a-l]*", "[[:alpha:]][[:digit:]]", "[[:upper:]]*", "a[]]", "[a-]"],
    *["[ab", "[z-a]*", "[A-M]*", "[Ll]ib", "\\[x]", "[x]", "\\#note", "#note", "\\!bang", "$cash"],
    *["st\\*r", "q\\?", "back\\\\slash", "m.py\\", "\\m.py", "Icon\r\r", "Icon[\r]", "?**", "**b"],
    *["end\\ ", "end ", "", " ", "/", "!", "./m.py", "tab\t", " lead", "{lib,src}", "lib//", "***"],
]
CONDITIONS = [
    *["gitdir:work/", "gitdir:**/lib/.git", "gitdir/i:WORK/", "gitdir:/nowhere/", "gitdir:~/"],
    *["onbranch:main", "onbranch:topic/", "hasconfig:remote.*.url:https://example.org/**", "x:y"],
]
KINDS = ["nested", "nested", "submodule", "separate", "linked"]


class Tree:
    """One generated workspace, and the home that goes with it."""

    def __init__(self, directory: Path, seed: int) -> None:
        self.random = random.Random(seed)
        self.directory = directory
        self.home = directory / "home"
        self.root = directory / "work"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home)}
        self.env["GIT_CONFIG_SYSTEM"] = str(directory / "system")
        self.home.mkdir()
        self.configure_user()
        self.make_repository(self.root, self.random.choice(["nested"] * 4 + ["linked"]), 0)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def git(self, directory: Path, *arguments: str | Path) -> list[str]:
        identity = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
        command = ["git", "--literal-pathspecs", *identity, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=directory, env=self.env, capture_output=True, check=False
        )
        if done.returncode:
            raise RuntimeError(f"{command} in {directory}: {done.stderr!r}")
        return os.fsdecode(done.stdout).split("\0")[:-1]

    def pattern(self) -> str:
        pick = self.random.choice
        last = pick(pick([PATTERNS, PATTERNS, FILES, FOLDERS]))
        lead = pick([""] * 5 + ["/", "**/", "*/", f"{pick(FOLDERS)}/", f"/{pick(FOLDERS)}/**/"])
        end = pick([""] * 8 + ["/", "/*", "/**", "  "])
        return pick(["", "", "", "!"]) + lead + last + end

    def write_rules(self, path: Path) -> None:
        end = self.random.choice(["\n", "\n", "\r\n"])
        text = "".join(self.pattern() + end for _ in range(self.random.randint(1, 7)))
        if text.count("\n") > 1 and self.chance(0.3):
            text = text.removesuffix(end)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.fsencode(("\ufeff" if self.chance(0.2) else "") + text))

    def configure_user(self) -> None:
        xdg = self.home / ".config"
        if self.chance(0.3):
            xdg = self.home / "xdg"
            self.env["XDG_CONFIG_HOME"] = str(xdg)
        self.write_rules(xdg / "git/ignore")
        for number, file in enumerate(
            [self.directory / "system", xdg / "git/config", self.home / ".gitconfig"]
        ):
            self.write_rules(self.home / f"rules {number}")
            setting = self.random.choice(
                [
                    f"[core]\n\texcludesFile = ~/rules {number}\n",
                    f'[CORE] ExcludesFILE="{self.home}/rules {number}" ; why\r\n',
                    f"# excludesfile = no\n[core]\nexcludesfile = ~/ru\\\nles {number}  # why\n",
                    f'[core "other"]\nexcludesFile = ~/rules {number}\n',
                    "[core]\nexcludesFile =\n",
                ]
            )
            if self.chance(0.5):
                file.with_name(f"more{number}").write_text(setting)
                header = f'includeIf "{self.random.choice(CONDITIONS)}"'
                setting = f"[{header if self.chance(0.7) else 'include'}]\npath = more{number}\n"
            if self.chance(0.45):
                file.write_text(setting)

    def make_repository(self, root: Path, kind: str, depth: int) -> None:
        aside = Path(tempfile.mkdtemp(dir=self.directory))
        root.mkdir()
        options = ["-q", "-b", self.random.choice(["main", "topic/a"])]
        options += ["--object-format=sha256"] if depth == 0 and self.chance(0.15) else []
        if kind == "linked":
            self.git(aside, "init", *options)
            self.git(aside, "commit", "--allow-empty", "-m", "Start")
            self.git(aside, "worktree", "add", "--detach", root)
            common = aside / ".git"
        elif kind == "nested":
            self.git(root, "init", *options)
            common = root / ".git"
        else:
            common = aside / "module"
            self.git(root, "init", *options, "--separate-git-dir", common)
            (root / ".git").write_text(f"gitdir: {os.path.relpath(common, root)}\n")
        if self.chance(0.5):
            self.write_rules(common / "info/exclude")
        if self.chance(0.15):
            self.write_rules(root / "own rules")
            self.git(root, "config", "core.excludesFile", "own rules")
        if self.chance(0.3):
            self.git(root, "remote", "add", "origin", "https://example.org/a/b")

        ignores_case = self.chance(0.25)
        files, submodules = self.fill(root, depth, ignores_case)
        tracked = [os.path.relpath(file, root) for file in files if self.chance(0.25)]
        if self.chance(0.25):
            self.git(root, "config", "core.splitIndex", "true")
            self.git(root, "config", "splitIndex.maxPercentChange", "100")
        self.git(root, "update-index", "--index-version", self.random.choice("24"))
        self.git(root, "update-index", "--add", "--", *tracked)
        if self.git(root, "config", "-z", "--default=", "core.splitIndex") == ["true"]:
            self.git(root, "update-index", "--split-index")
        self.git(root, "update-index", "--force-remove", "--", *tracked[::4])
        self.git(root, "update-index", "--assume-unchanged", "--", *tracked[1::4])
        self.git(root, "update-index", "--skip-worktree", "--", *tracked[2::8])
        commit = "1" * (64 if "--object-format=sha256" in options else 40)
        for submodule in submodules:
            entry = f"160000,{commit},{os.path.relpath(submodule, root)}"
            self.git(root, "update-index", "--add", "--cacheinfo", entry)
        if ignores_case:
            self.git(root, "config", "core.ignoreCase", "true")

    def fill(self, folder: Path, depth: int, ignores_case: bool) -> tuple[list[Path], list[Path]]:
        """Makes what a folder holds, and gives the files and submodules of its repository."""
        files: list[Path] = []
        submodules: list[Path] = []
        if self.chance(0.6):
            self.write_rules(folder / ".gitignore")
            files.append(folder / ".gitignore")
        elif self.chance(0.2):
            (folder / ".gitignore").symlink_to(self.home / "rules 0")
        folders = self.random.sample(FOLDERS, self.random.randint(0, 3 - depth) + (depth == 0))
        taken = set()
        for number, name in enumerate(folders + self.random.sample(FILES, 8)):
            # A system on which git ignores case cannot hold two names that differ only in it.
            key = name.lower() if ignores_case else name
            if key in taken:
                continue
            taken.add(key)
            path = folder / name
            if number >= len(folders):
                if self.chance(0.1):
                    path.symlink_to(".")
                else:
                    path.touch()
                files.append(path)
            elif self.chance(0.2):
                kind = self.random.choice(KINDS)
                self.make_repository(path, kind, depth + 1)
                submodules += [path] if kind == "submodule" else []
            else:
                path.mkdir()
                inner_files, inner_submodules = self.fill(path, depth + 1, ignores_case)
                files += inner_files
                submodules += inner_submodules
        return files, submodules

    def seen_by_git(self, root: Path) -> set[str]:
        seen = set()
        for name in self.git(root, "ls-files", "-coz", "--exclude-standard"):
            path = root / name
            if path.is_dir() and not path.is_symlink():
                seen |= self.seen_by_git(path)
            else:
                seen.add(spelt(str(path.relative_to(self.root))))
        return seen

    def seen_by_glob(self, toolcell_home: Path) -> set[str]:
        command = [os.path.abspath(os.environ["TOOLCELL_BINARY"]), "call", "glob", "--input", "-"]
        env = {**self.env, "TOOLCELL_HOME": str(toolcell_home)}
        arguments: dict[str, object] = {"pattern": "*", "limit": self.random.choice([40, 1000])}
        seen: set[str] = set()
        while True:
            request = json.dumps(arguments).encode()
            answer = subprocess.check_output(
                command, input=request, cwd=self.root, env=env
            ).decode()
            if answer.startswith("No files match."):
                return seen
            page, _, cursor = answer.removesuffix("\n").partition("\n[More results")
            seen |= set(page.split("\n"))
            if not cursor:
                return seen
            arguments["cursor"] = cursor.split()[-2]


def spelt(path: str) -> str:
    """A path as `glob` writes it."""
    return path.replace("\r", "\\r").replace("\udce9", "\uefe9")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trees", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first tree")
    parser.add_argument("--toolcell-home", type=Path, help="one that has a warm compile cache")
    options = parser.parse_args()
    files = wrong = 0
    with tempfile.TemporaryDirectory(prefix="toolcell-home-") as toolcell_home:
        for seed in range(options.seed, options.seed + options.trees):
            with tempfile.TemporaryDirectory(prefix="toolcell-ignore-") as directory:
                tree = Tree(Path(directory).resolve(), seed)
                theirs = tree.seen_by_git(tree.root)
                ours = tree.seen_by_glob(options.toolcell_home or Path(toolcell_home))
            files += len(theirs)
            if ours != theirs:
                wrong += 1
                print(f"seed {seed}: missed {sorted(theirs - ours)}, added {sorted(ours - theirs)}")
    print(f"{options.trees - wrong} of {options.trees} trees agree with git, on {files} files")
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()
