//! Following names through imports and exports, and imports to their files.

use serde_json::json;

use super::{Bench, sites};
use crate::harness::assert_has;

impl Bench {
    pub(super) fn with(files: &[(&str, &str)]) -> Self {
        let bench = Self::new();
        for (path, text) in files {
            bench.sandbox.write(path, text);
        }
        bench
    }

    /// Checks the callers of the definition in a file.
    #[track_caller]
    pub(super) fn assert_callers(&mut self, name: &str, path: &str, expected: &[&str]) {
        let answer = self.ask("callers", json!({"name": name, "path": path}));
        assert_eq!(sites(&answer), expected, "{answer}");
    }

    #[track_caller]
    fn assert_importers(&mut self, path: &str, expected: &[&str]) {
        let answer = self.ask("importers", json!({"path": path}));
        assert_eq!(sites(&answer), expected, "{answer}");
    }
}

#[test]
fn calls_are_followed_through_renamed_and_repeated_exports() {
    let mut bench = Bench::with(&[
        ("m.ts", "function job() {}\nfunction task() {}\nexport { job as task };"),
        ("other.ts", "export function job() {}\nexport function chore() {}"),
        ("a/index.ts", "export { task as chore } from '../m.js';\nexport * from '../b';"),
        ("b.ts", "export * from './a';\nexport * as all from './m';"),
        (
            "c.ts",
            "import { chore as mine } from './b';\nexport { mine as duty };\nexport const work = mine;",
        ),
        (
            "u.ts",
            "import { task } from './m';\nimport { chore as x, all } from './b';\nimport * as c from './c';\n\
             function one() { task(); }\nfunction two() { x(); }\nfunction three() { all.task(); }\n\
             function four() { c.duty(); }\nfunction five() { c.work(); }",
        ),
        ("v.ts", "import { job, chore } from './other';\njob();\nchore();"),
    ]);
    let all =
        ["u.ts:4 in one", "u.ts:5 in two", "u.ts:6 in three", "u.ts:7 in four", "u.ts:8 in five"];
    bench.assert_callers("job", "m.ts", &all);
    bench.assert_callers("duty", "c.ts", &all);
    bench.assert_callers("work", "c.ts", &all[4..]);
    bench.assert_callers("task", "m.ts", &[]);
    bench.assert_callers("chore", "other.ts", &["v.ts:3"]);
    assert_has(&bench.ask("callees", json!({"name": "two"})), &["5: job (m.ts:1)"]);
    assert_has(&bench.ask("call_tree", json!({"name": "job", "path": "m.ts"})), &["four (u.ts:7)"]);
    assert_has(&bench.ask("find", json!({"name": "duty"})), &["m.ts:1 function job"]);
    let references = bench.ask("references", json!({"name": "job", "path": "m.ts"}));
    assert_has(&references, &["a/index.ts:1", "c.ts:2", "u.ts:1", "u.ts:6"]);
    assert!(!references.contains("v.ts:3"), "{references}");
}

#[test]
fn default_exports_are_listed_and_followed() {
    for extension in ["js", "ts"] {
        let files = [
            ("a", "export default function (a) {\n  helper();\n}"),
            ("b", "export default function named() {}"),
            ("c", "const arrow = () => 1;\nexport default arrow;"),
            ("d", "export default class { run() {} }"),
            ("e", "export { default, default as renamed } from './b';"),
            ("f", "function Button() {}\nexport default memo(Button);"),
            ("g", "function inner() {}\nexport default { outer: inner };"),
            ("h", "export default async (x) => x;"),
            ("i", "function last() {}\nexport { last as default };"),
            (
                "u",
                "import p from './a';\nimport q, { renamed } from './e';\nimport { default as r } from './c';\n\
                 import S from './d';\nimport T from './f';\nimport v from './g';\nimport w from './h';\n\
                 p();\nq();\nrenamed();\nr();\nclass Heir extends S {}\nT();\nv.outer();\nw();\nimport z from './i';\nz();",
            ),
        ];
        let mut bench = Bench::new();
        let file = |name: &str| format!("{name}.{extension}");
        for (name, text) in files {
            bench.sandbox.write(&file(name), text);
        }
        assert_has(
            &bench.ask("symbols", json!({"path": file("a")})),
            &["1-3 export default function (a)"],
        );
        bench.assert_callers("helper", &file("a"), &[&format!("a.{extension}:2 in default")]);
        for (name, home, lines) in [
            ("default", "a", &[8][..]),
            ("named", "b", &[9, 10]),
            ("arrow", "c", &[11]),
            ("Button", "f", &[13]),
            ("inner", "g", &[14]),
            ("default", "h", &[15]),
            ("last", "i", &[17]),
        ] {
            let lines: Vec<_> = lines.iter().map(|line| format!("u.{extension}:{line}")).collect();
            bench.assert_callers(
                name,
                &file(home),
                &Vec::from_iter(lines.iter().map(String::as_str)),
            );
        }
        assert_has(
            &bench.ask("inherits", json!({"name": "default", "path": file("d")})),
            &["  Heir ("],
        );
    }
}

#[test]
fn commonjs_exports_are_followed() {
    let mut bench = Bench::with(&[
        ("m.js", "function job() {}\nmodule.exports = { task: job };\nexports.chore = job;"),
        ("whole.js", "module.exports = require('./m');"),
        ("spread.js", "module.exports = { ...require('./m'), duty: require('./m').task };"),
        ("one.js", "function only() {}\nmodule.exports = only;"),
        ("instance.js", "class Store { save() {} }\nmodule.exports = new Store();"),
        (
            "u.js",
            "const { task, chore: c } = require('./whole');\nconst s = require('./spread');\n\
             const t = require('./m').task, f = require('./one'), store = require('./instance');\n\
             task();\nc();\ns.task();\ns.duty();\nt();\nrequire('./m').task();\n\
             async function late() { const { task: l } = await import('./m'); l(); }\nf();\nrequire('./one')();\nstore.save();",
        ),
    ]);
    let all = ["u.js:4", "u.js:5", "u.js:6", "u.js:7", "u.js:8", "u.js:9", "u.js:10 in late"];
    bench.assert_callers("job", "m.js", &all);
    bench.assert_callers("only", "one.js", &["u.js:11", "u.js:12"]);
    bench.assert_callers("save", "instance.js", &["u.js:13"]);
}

#[test]
fn python_names_are_followed_through_packages() {
    let mut bench = Bench::with(&[
        (
            "src/pkg/__init__.py",
            "from .core import job as task, Base as Root\nfrom .more import *\nfrom . import core",
        ),
        ("src/pkg/core.py", "def job(): pass\nclass Base:\n  def make(): pass"),
        ("src/pkg/more.py", "from pkg.core import job as chore\nduty = chore"),
        ("src/space/deep.py", "from pkg import task as far"),
        ("elsewhere.py", "def task(): pass"),
        (
            "tests/u.py",
            "import pkg, space.deep\nfrom pkg import task as t, chore, Root\nt()\nchore()\npkg.task()\npkg.duty()\n\
             pkg.core.job()\nspace.deep.far()\nRoot.make()\nclass Heir(Root): pass\nHeir.make()",
        ),
    ]);
    let all = [3, 4, 5, 6, 7, 8].map(|line| format!("tests/u.py:{line}"));
    bench.assert_callers("job", "src/pkg/core.py", &all.each_ref().map(String::as_str));
    bench.assert_callers("make", "src/pkg/core.py", &["tests/u.py:9", "tests/u.py:11"]);
    bench.assert_callers("task", "elsewhere.py", &[]);
    assert_has(&bench.ask("inherits", json!({"name": "Base"})), &["  Heir (tests/u.py:10)"]);
    bench.assert_importers(
        "src/pkg/core.py",
        &["src/pkg/__init__.py:1", "src/pkg/__init__.py:3", "src/pkg/more.py:1"],
    );
}

#[test]
fn rust_names_are_followed_through_use_and_across_crates() {
    let mut bench = Bench::with(&[
        ("core/Cargo.toml", "[package]\nname = \"my-core\""),
        (
            "core/src/lib.rs",
            "mod job;\npub mod more;\npub use job::{job as task, Engine as Motor};\npub use more::*;\n\
             pub mod inline { pub use crate::task as inner; }\npub type Machine = Motor;",
        ),
        (
            "core/src/job.rs",
            "pub fn job() {}\npub struct Engine;\nimpl Engine { pub fn start() {} }",
        ),
        (
            "core/src/more/mod.rs",
            "use super::*;\npub use super::task as chore;\nfn near() { task(); }",
        ),
        ("app/Cargo.toml", "[package]\nname = \"app\""),
        (
            "app/src/main.rs",
            "use my_core::{chore, inline::{self as i}};\nfn task() {}\nfn main() {\nmy_core::task();\nchore();\ni::inner();\n\
             task();\nmy_core::Motor::start();\nmy_core::Machine::start();\n}",
        ),
    ]);
    let in_main = |line| format!("app/src/main.rs:{line} in main");
    bench.assert_callers(
        "job",
        "core/src/job.rs",
        &[&in_main(4), &in_main(5), &in_main(6), "core/src/more/mod.rs:3 in near"],
    );
    bench.assert_callers("start", "core/src/job.rs", &[&in_main(8), &in_main(9)]);
    assert_has(&bench.ask("importers", json!({"path": "core/src/lib.rs"})), &["app/src/main.rs:1"]);
}

#[test]
fn go_packages_are_found_by_go_mod() {
    let mut bench = Bench::with(&[
        ("go.mod", "// A comment.\nmodule example.com/app/v2 // Another.\n"),
        ("root.go", "package app\nfunc Top() {}"),
        ("go-util/u.go", "package util\nfunc Job() {}\nvar Task = Job"),
        ("errors/e.go", "package errors\nfunc New() {}"),
        (
            "cmd/main.go",
            "package main\nimport \"example.com/app/v2\"\nimport \"example.com/app/v2/go-util\"\nimport \"errors\"\n\
             func main() {\napp.Top()\nutil.Job()\nutil.Task()\nerrors.New()\n}",
        ),
        ("dot/d.go", "package dot\nimport . \"example.com/app/v2\"\nfunc f() { Top() }"),
    ]);
    bench.assert_callers("Top", "root.go", &["cmd/main.go:6 in main", "dot/d.go:3 in f"]);
    bench.assert_callers(
        "Job",
        "go-util/u.go",
        &["cmd/main.go:7 in main", "cmd/main.go:8 in main"],
    );
    bench.assert_callers("New", "errors/e.go", &[]);
    bench.assert_importers("root.go", &["cmd/main.go:2", "dot/d.go:2"]);
    bench.assert_importers("errors/e.go", &[]);
}

#[test]
fn namespaces_wildcards_and_aliases_count_in_java_and_c_sharp() {
    let mut bench = Bench::with(&[
        ("src/app/Circle.java", "package app; class Circle {}"),
        ("src/Main.java", "import app.*;"),
        ("Shapes.cs", "namespace App.Geo { class Circle {} }"),
        (
            "Main.cs",
            "using App.Geo;\nusing Round = App.Geo.Circle;\nclass P { void M() { new Round(); } }",
        ),
    ]);
    bench.assert_importers("src/app/Circle.java", &["src/Main.java:1"]);
    assert_has(&bench.ask("importers", json!({"path": "Shapes.cs"})), &["Main.cs:1"]);
    bench.assert_callers("Circle", "Shapes.cs", &["Main.cs:3 in P.M"]);
}

#[test]
fn imports_are_found_by_tsconfig_and_jsconfig() {
    let mut bench = Bench::with(&[
        (
            "config/base.json",
            "\u{feff}{\r\n// Shared.\r\n\"compilerOptions\": {\"paths\": {\"@/*\": [\"../none/*\", \"../src/*\",],\n\
             \"@/special/*\": [\"../src/lib/*\"], /* Exact. */ \"store\": [\"../src/lib/db.ts\"],},},}",
        ),
        ("tsconfig.json", r#"{"extends": ["@tsconfig/absent", "./config/base"]}"#),
        ("src/lib/db.ts", "export function open() {}"),
        (
            "src/page.ts",
            "import { open } from '@/lib/db';\nimport * as a from '@/special/db.js';\nimport { open as b } from 'store';\nopen();\na.open();\nb();",
        ),
        (
            "web/jsconfig.json",
            r#"{"compilerOptions": {"baseUrl": "code", "paths": {"@/*": ["*"]}}}"#,
        ),
        ("web/code/lib/db/index.js", "export function open() {}"),
        ("web/code/page.js", "import { open } from '@/lib/db';\nimport 'lib/db';\nopen();"),
        ("vite/tsconfig.json", r#"{"references": [{"path": "./tsconfig.app.json"}]}"#),
        ("vite/tsconfig.app.json", r#"{"extends": "shared/tsconfig"}"#),
        (
            "node_modules/shared/tsconfig.json",
            r#"{"compilerOptions": {"paths": {"~x": ["${configDir}/y.ts"]}}}"#,
        ),
        ("vite/y.ts", ""),
        ("vite/main.ts", "import '~x';"),
    ]);
    bench.assert_importers("src/lib/db.ts", &["src/page.ts:1", "src/page.ts:2", "src/page.ts:3"]);
    bench.assert_callers(
        "open",
        "src/lib/db.ts",
        &["src/page.ts:4", "src/page.ts:5", "src/page.ts:6"],
    );
    bench.assert_importers(
        "web/code/lib/db/index.js",
        &["web/code/page.js:1", "web/code/page.js:2"],
    );
    bench.assert_callers("open", "web/code/lib/db/index.js", &["web/code/page.js:3"]);
    bench.assert_importers("vite/y.ts", &["vite/main.ts:1"]);
    let by_name = bench.ask("importers", json!({"name": "lib/db", "path": "src"}));
    assert_eq!(sites(&by_name).len(), 3, "{by_name}");

    // A change of the configuration shows at once, and so does a fault in it.
    bench.sandbox.write("tsconfig.json", "{\"extends\": ");
    let answer = bench.ask("importers", json!({"path": "src/lib/db.ts"}));
    assert_eq!(sites(&answer), ["src/page.ts:1 [by name]"]);
    assert_has(
        &answer,
        &["because of tsconfig.json (", "may be this file: @/special/db.js, store"],
    );
    bench.sandbox.write("tsconfig.json", r#"{"extends": ["./tsconfig.json", "./gone"]}"#);
    assert_has(&bench.ask("importers", json!({"path": "src/lib/db.ts"})), &["it extends ./gone"]);
}

#[test]
fn imports_are_found_by_package_json() {
    let mut bench = Bench::with(&[
        ("packages/a/package.json", r#"{"name": "@org/a", "main": "dist/index.js"}"#),
        ("packages/a/src/index.ts", "export { job as task } from './job';"),
        ("packages/a/src/job.ts", "export function job() {}"),
        (
            "packages/b/package.json",
            r#"{"name": "b", "exports": {".": {"import": "./main.js"}, "./x/*": "./parts/*.js"}}"#,
        ),
        ("packages/b/main.js", ""),
        ("packages/b/parts/y.js", ""),
        (
            "app/package.json",
            r##"{"imports": {"#own/*": {"node": "./in/*.js"}}, "dependencies": {"lodash": "4"}}"##,
        ),
        ("app/in/z.js", ""),
        ("app/lodash.js", ""),
        (
            "app/u.js",
            "import { task } from '@org/a';\nimport 'b';\nimport 'b/x/y';\nimport '#own/z';\nimport 'lodash';\ntask();",
        ),
    ]);
    bench.assert_importers("packages/a/src/index.ts", &["app/u.js:1"]);
    bench.assert_importers("packages/b/main.js", &["app/u.js:2"]);
    bench.assert_importers("packages/b/parts/y.js", &["app/u.js:3"]);
    bench.assert_importers("app/in/z.js", &["app/u.js:4"]);
    bench.assert_importers("app/lodash.js", &[]);
    bench.assert_callers("job", "packages/a/src/job.ts", &["app/u.js:6"]);
}

#[test]
fn a_module_is_known_by_its_place_however_that_is_stored() {
    let mut bench = Bench::with(&[
        ("cafe\u{301}/db.ts", ""),
        ("u.ts", "import './caf\u{e9}/db';"),
        ("pkg/__init__.py", ""),
        ("pkg/json.py", ""),
        ("main.py", "import json\nfrom pkg import json"),
    ]);
    bench.assert_importers("cafe\u{301}/db.ts", &["u.ts:1"]);
    bench.assert_importers("pkg/json.py", &["main.py:1 [by name]", "main.py:2"]);
}

#[test]
fn variables_properties_and_path_attributes_pass_a_name_on() {
    let mut bench = Bench::with(&[
        (
            "m.js",
            "export function job() {}\nexport const api = { task: job, job };\napi.task();\nmix({ job() {} });",
        ),
        (
            "u.js",
            "import { api, job } from './m';\napi.task();\napi.job();\nfunction f() { const run = job; run(); }\n\
             const own = { job() { job(); } };",
        ),
        ("a.py", "def job(): pass\ndef f():\n  run = job\n  run()"),
        (
            "main.rs",
            "#[path = \"sys/unix.rs\"]\nmod os;\nuse os::job as task;\nfn main() { task(); }",
        ),
        ("sys/unix.rs", "pub fn job() {}"),
    ]);
    let answer = bench.ask("callers", json!({"name": "job", "path": "m.js"}));
    let all = ["m.js:3", "u.js:2", "u.js:3", "u.js:4 in f", "u.js:5 in own.job"];
    assert_eq!(sites(&answer), all.map(|site| format!("{site} -> job (m.js:1)")), "{answer}");
    bench.assert_callers("job", "a.py", &["a.py:4 in f"]);
    bench.assert_callers("job", "sys/unix.rs", &["main.rs:4 in main"]);
    bench.assert_importers("sys/unix.rs", &["main.rs:2"]);
}

#[test]
fn a_chain_of_exports_that_is_too_long_is_reported() {
    let mut bench = Bench::with(&[("0.js", "export function f0() {}")]);
    for link in 1..150 {
        let text = format!("export {{ f{0} as f{link} }} from './{0}';", link - 1);
        bench.sandbox.write(&format!("{link}.js"), text);
    }
    bench.sandbox.write("u.js", "import { f149 } from './149';\nfunction user() { f149(); }");
    bench.assert_callers("f0", "0.js", &["u.js:2 in user"]);
    assert_has(&bench.ask("callees", json!({"name": "user"})), &["too long to follow"]);
}
