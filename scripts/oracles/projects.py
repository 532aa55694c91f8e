"""Checks that real projects build, test and commit through `bash`, with no registry and a new home.

The oracle is each toolchain's own exit code. Every project is a repository with a package in
`packages/app`, which needs a second one beside it. It is tried with the workspace at the root, at the
package and at a linked worktree, and nothing may be refused. Run this as an ordinary user, with cargo,
python3, uv, npm, go, mvn, gradle and cmake on PATH. The Java projects take their plugins and JUnit from
Debian's packages libmaven-compiler-plugin-java, libmaven-resources-plugin-java, libsurefire-java and
junit4, which this serves on loopback as a private index.
"""

import argparse
import functools
import json
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness import Bench, toolchain_variables

MAVEN_REPOSITORY = Path("/usr/share/maven-repo")


@dataclass
class Project:
    #: What runs in `packages/app`.
    command: str
    ignored: str
    files: dict[str, str]


def rust() -> Project:
    package = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\n{}\n'
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["packages/*"]\nresolver = "2"\n',
        "packages/base/Cargo.toml": package.format("base", 'itoa = "1"'),
        "packages/base/src/lib.rs": "pub fn two() -> String { itoa::Buffer::new().format(2).into() }",
        "packages/app/Cargo.toml": package.format("app", 'base = { path = "../base" }'),
        "packages/app/src/lib.rs": '#[test] fn two() { assert_eq!(base::two(), "2") }',
    }
    return Project("cargo build && cargo test", "target", files)


def python_files() -> dict[str, str]:
    package = '[project]\nname = "{}"\nversion = "1"\ndependencies = {}\n'
    backend = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
    test = "import base\n\n\ndef test_two(tmp_path):\n    (tmp_path / 'a').touch()\n    assert base.TWO == 2\n"
    return {
        "pyproject.toml": '[tool.uv.workspace]\nmembers = ["packages/*"]\n',
        "packages/base/pyproject.toml": package.format("base", []) + backend,
        "packages/base/base.py": "TWO = 2\n",
        "packages/app/pyproject.toml": package.format("app", ["base", "pytest"])
        + "[tool.uv.sources]\nbase = { workspace = true }\n",
        "packages/app/test_app.py": test,
    }


PYTHON_IGNORED = ".venv __pycache__ *.egg-info build"


def venv() -> Project:
    command = (
        "python3 -m venv .venv && . .venv/bin/activate && pip install -e ../base pytest && pytest"
    )
    return Project(command, PYTHON_IGNORED, python_files())


def uv() -> Project:
    command = "export UV_SYSTEM_CERTS=1 && uv run pytest && uvx ruff check"
    return Project(command, PYTHON_IGNORED, python_files())


def pre_commit() -> Project:
    hook = {
        "id": "ruff",
        "name": "ruff",
        "language": "python",
        "entry": "ruff check",
        "types": ["python"],
        "additional_dependencies": ["ruff"],
    }
    config = json.dumps({"repos": [{"repo": "local", "hooks": [hook]}]})
    files = python_files() | {".pre-commit-config.yaml": config}
    return Project("echo 'ONE = 1' >one.py", PYTHON_IGNORED, files)


def node() -> Project:
    app = {
        "name": "app",
        "version": "1.0.0",
        "dependencies": {"base": "*", "esbuild": "0.24.2"},
        "scripts": {"build": "esbuild test.js --bundle --outdir=dist", "test": "node dist/test.js"},
    }
    files = {
        "package.json": json.dumps({"private": True, "workspaces": ["packages/*"]}),
        "packages/base/package.json": json.dumps({"name": "base", "version": "1.0.0"}),
        "packages/base/index.js": "exports.two = 2;\n",
        "packages/app/package.json": json.dumps(app),
        "packages/app/test.js": "if (require('base').two !== 2) throw new Error('not two');\n",
    }
    return Project("npm install && npm run build && npm test", "node_modules dist", files)


def go() -> Project:
    test = """package app
import ("net/http"; "net/http/httptest"; "testing"; "example.org/base")
func TestTwo(t *testing.T) {
    server := httptest.NewServer(http.NotFoundHandler())
    defer server.Close()
    if _, err := http.Get(server.URL); err != nil || base.Two != 2 { t.Fatal(err) }
}
"""
    files = {
        "go.work": "go 1.21\nuse (\n./packages/app\n./packages/base\n)\n",
        "packages/base/go.mod": "module example.org/base\ngo 1.21\n",
        "packages/base/base.go": "package base\nconst Two = 2\n",
        "packages/app/go.mod": "module example.org/app\ngo 1.21\n",
        "packages/app/app.go": "package app\n",
        "packages/app/app_test.go": test,
    }
    return Project("export CC=cc && go build ./... && go test ./...", "*.test", files)


JAVA = {
    "packages/base/src/main/java/Base.java": "public class Base { public static int TWO = 2; }",
    "packages/app/src/test/java/AppTest.java": """public class AppTest {
    @org.junit.Test public void two() throws Exception {
        java.io.File.createTempFile("two", null).delete();
        org.junit.Assert.assertEquals(2, Base.TWO);
    }
}""",
}


def maven() -> Project:
    def named(group: str, name: str, version: str) -> str:
        return (
            f"<groupId>{group}</groupId><artifactId>{name}</artifactId><version>{version}</version>"
        )

    def plugin(name: str) -> str:
        versions = (MAVEN_REPOSITORY / "org/apache/maven/plugins" / name).iterdir()
        return f"<plugin>{named('org.apache.maven.plugins', name, min(versions).name)}</plugin>"

    def pom(name: str, body: str) -> str:
        return f"<project><modelVersion>4.0.0</modelVersion>{named('org.example', name, '1')}{body}</project>"

    plugins = "".join(
        plugin(f"maven-{name}-plugin") for name in ("compiler", "resources", "surefire")
    )
    root = f"""<packaging>pom</packaging><build><plugins>{plugins}</plugins></build>
<modules><module>packages/base</module><module>packages/app</module></modules>
<properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>"""
    parent = (
        f"<parent>{named('org.example', 'all', '1')}<relativePath>../..</relativePath></parent>"
    )
    needs = (named("org.example", "base", "1"), named("junit", "junit", "4.x"))
    dependencies = "".join(f"<dependency>{need}</dependency>" for need in needs)
    files = {
        "pom.xml": pom("all", root),
        "packages/base/pom.xml": pom("base", parent),
        "packages/app/pom.xml": pom("app", f"{parent}<dependencies>{dependencies}</dependencies>"),
    }
    # Java takes its home from the user database, and not from HOME.
    command = "MAVEN_OPTS=-Duser.home=$HOME mvn --batch-mode --file ../../pom.xml test"
    return Project(command, "target", JAVA | files)


def gradle() -> Project:
    app = """apply plugin: 'java'
dependencies {
    implementation project(':packages:base')
    testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar')
}
"""
    files = {
        "settings.gradle": "include 'packages:app', 'packages:base'\n",
        "packages/base/build.gradle": "apply plugin: 'java'\n",
        "packages/app/build.gradle": app,
    }
    return Project("GRADLE_USER_HOME=~/.gradle gradle build", ".gradle build", JAVA | files)


def c() -> Project:
    build = """cmake_minimum_required(VERSION 3.16)
project(app C)
add_library(base ../base/base.c)
add_executable(app app.c)
target_link_libraries(app base)
enable_testing()
add_test(two app)
"""
    files = {
        "packages/base/base.c": "int two(void) { return 2; }\n",
        "packages/app/app.c": "int two(void);\nint main(void) { return two() != 2; }\n",
        "packages/app/CMakeLists.txt": build,
    }
    return Project("cmake -B build && make -C build -j2 all test", "build", files)


PROJECTS = {
    make.__name__: make for make in (rust, venv, uv, pre_commit, node, go, maven, gradle, c)
}


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def furnish(home: Path) -> None:
    """The settings that a user has before toolcell comes: a name for git, and an index for Maven."""
    handler = functools.partial(QuietHandler, directory=str(MAVEN_REPOSITORY))
    index = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=index.serve_forever, daemon=True).start()
    mirror = f"<id>own</id><mirrorOf>*</mirrorOf><url>http://127.0.0.1:{index.server_port}</url>"
    (home / ".m2").mkdir()
    settings = f"<settings><mirrors><mirror>{mirror}</mirror></mirrors></settings>"
    (home / ".m2/settings.xml").write_text(settings)
    (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.org\n")


def check_out(bench: Bench, name: str, place: str) -> Path:
    """A fresh copy of a project, and the folder that is to be the workspace."""
    project = PROJECTS[name]()
    root = bench.folder(f"home/src/{name}-{place}")
    for path, text in (project.files | {".gitignore": project.ignored.replace(" ", "\n")}).items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    script = f"git init && git add . && git commit -m start && git worktree add {root}-linked"
    if name == "pre_commit":
        script += " && python3 -m venv .venv && .venv/bin/pip install pre-commit"
        script += " && .venv/bin/pre-commit install"
    subprocess.run(script, shell=True, cwd=root, env=bench.env, capture_output=True, check=True)
    return {"root": root, "package": root / "packages/app"}.get(place, Path(f"{root}-linked"))


def fault(bench: Bench, name: str, place: str) -> str | None:
    """The answer of a project that did not work."""
    workspace = check_out(bench, name, place)
    steps = [
        "true" if place == "package" else "cd packages/app",
        PROJECTS[name]().command,
        "echo done >notes.txt && git add --all && git commit --message work",
    ]
    with bench.serve(workspace, "--profile", "coding") as server:
        answer = server.call("bash", command=" && ".join(steps))
        while "job_id=" in answer:
            job = answer.split("job_id=")[1].split()[0].rstrip(".,;]")
            answer = server.call("toolbox", operation="wait", job_id=job)
    return None if answer.endswith("[exit code: 0]") and "Refused" not in answer else answer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(PROJECTS))
    failures = 0
    # In the system's temporary folder, programs would be under other rules than in a home.
    with tempfile.TemporaryDirectory(prefix="toolcell-projects-", dir=Path.home()) as directory:
        bench = Bench(Path(directory).resolve())
        bench.env |= toolchain_variables()
        furnish(bench.folder("home"))
        for name in parser.parse_args().names:
            for place in ("root", "package", "worktree"):
                answer = fault(bench, name, place)
                print(f"{name}, from the {place}: {answer or 'works'}", flush=True)
                failures += answer is not None
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
