//! Real builds under the default `coding` grant.

use std::path::Path;

use serde_json::json;

use super::git::{git, real_git, repository};
use super::{PATH, bash, coding, finish, server, works, write_program};
use crate::harness::{Client, Sandbox, assert_has};

#[test]
fn a_rust_test_is_broken_found_fixed_and_committed_over_mcp() {
    let sandbox = repository();
    let tests: String = (0..20)
        .map(|n| format!("#[test]\nfn zero_{n}() {{ assert_eq!(add({n}, 0), {n}); }}\n"))
        .collect();
    let source = format!(
        "pub fn add(a: i32, b: i32) -> i32 {{ a + b }}\n#[test]\nfn sum() {{ assert_eq!(add(2, 3), 5); }}\n{tests}"
    );
    sandbox.write(
        "Cargo.toml",
        "[package]\nname = \"sums\"\nedition = \"2021\"\n[lib]\ndoctest = false\n[workspace]\n",
    );
    sandbox.write("src/lib.rs", source).write(".gitignore", "target\n");
    // The toolchain that built these tests stands where rustup would have put it.
    let toolchain = Path::new(env!("CARGO")).parent().unwrap();
    sandbox.symlink(toolchain.parent().unwrap(), "../home/.rustup");
    let mut command = server(&sandbox, "coding");
    command.env("PATH", format!("{}:{PATH}", toolchain.display()));
    let client = &mut Client::connect(command);

    let edit =
        |old, new| json!({ "file_path": "src/lib.rs", "old_string": old, "new_string": new });
    let test = json!({ "command": "cargo", "args": ["test"], "grep": "panicked|^test result", "after": 3 });
    client.call("edit", edit("a + b", "a - b")).ok();
    let failed = finish(client, "procexec", test.clone()).ok();
    assert_has(&failed, &["'sum'", "left: -1", "20 passed; 1 failed", "[exit code: 101]"]);
    assert!(!failed.contains("zero_") && !failed.contains("Refused"), "{failed}");
    client.call("edit", edit("a - b", "b + a")).ok();
    assert_has(&finish(client, "procexec", test).ok(), &["21 passed", "[exit code: 0]"]);
    git(client, json!({ "operation": "stage", "all": true }));
    git(client, json!({ "operation": "commit", "message": "Add sums" }));
    assert_has(&real_git(&sandbox, &["show"]), &["Add sums", "b + a"]);
}

#[test]
fn make_cc_pytest_and_npm_work() {
    let sandbox = Sandbox::new();
    sandbox.write("Makefile", "run: hello\n\t@./hello\n");
    sandbox.write("hello.c", "#include <stdio.h>\nint main(void) { puts(\"from c\"); }\n");
    sandbox.write(
        "test_pool.py",
        "import multiprocessing\ndef test_pool(tmp_path):\n    (tmp_path / 'f').write_text('x')\n    \
         with multiprocessing.get_context('forkserver').Pool(1) as pool:\n        assert pool.map(abs, [-1]) == [1]\n",
    );
    sandbox
        .write("part/package.json", r#"{"name": "part", "version": "1.0.0"}"#)
        .write("part/index.js", "console.log('from node')");
    sandbox.write("package.json", r#"{"name": "app", "scripts": {"test": "node -r part -e 0"}}"#);
    let client = &mut coding(&sandbox);
    assert_has(&bash(client, "make -j2"), &["from c\n", "[exit code: 0]"]);
    assert_has(&bash(client, "/usr/bin/python3 -m pytest -q"), &["1 passed", "[exit code: 0]"]);
    let npm =
        "export npm_config_offline=true npm_config_update_notifier=false npm_config_audit=false
        npm install --install-links ./part && npm test";
    assert_has(&bash(client, npm), &["from node\n", "[exit code: 0]"]);
    assert!(sandbox.exists("../home/.npm/_cacache"));
}

#[test]
fn java_makes_temporary_files_and_a_new_home_gets_its_caches() {
    let sandbox = Sandbox::new();
    let body = r#"java.io.File file = java.io.File.createTempFile("abc", null); System.out.println(file.delete());"#;
    sandbox.write(
        "T.java",
        format!("class T {{ public static void main(String[] a) throws Exception {{ {body} }} }}"),
    );
    let client = &mut coding(&sandbox);
    assert_eq!(bash(client, "java T.java"), "true\n[exit code: 0]");
    super::works(
        client,
        "mkdir -p ~/.cache/uv/a ~/go/pkg/mod ~/.local/share/uv/tools && touch ~/.local/share/uv/tools/.lock",
    );
    for path in [
        ".cargo/config.toml",
        ".m2/settings.xml",
        ".gradle/gradle.properties",
        ".local/share/uv/tools/x",
    ] {
        let text = bash(client, &format!("mkdir -p $(dirname ~/{path}); echo x > ~/{path}"));
        assert!(text.contains("Refused") && !sandbox.exists(&format!("../home/{path}")), "{text}");
    }
}

#[test]
fn a_toolchain_on_path_works_wherever_it_is_and_what_lies_beside_it_stays_closed() {
    let sandbox = Sandbox::new();
    let home = sandbox.path("../home");
    for (program, file) in [
        ("sdk/go/bin/marked", "sdk/go/VERSION"),
        (".cloud/bin/plain", ".cloud/lib/part"),
        ("apps/one/bin/linked", "apps/one/lib/part"),
    ] {
        sandbox.write(&format!("../home/{file}"), "found\n");
        write_program(&sandbox, &format!("../home/{program}"), &format!("#!/bin/sh\ncat ~/{file}"));
    }
    sandbox.write("../home/sdk/go/pkg/tool/keep", "").write("../home/bin/keep", "");
    sandbox.symlink(home.join("apps/one/bin/linked"), "../home/bin/linked");
    let closed = [".cloud/login", "notes", "private/notes"];
    closed.iter().for_each(|file| _ = sandbox.write(&format!("../home/{file}"), "private"));
    sandbox.symlink(home.join("private"), "planted");
    let folders = ["sdk/go/bin", ".cloud/bin", "bin", ".", "../work/planted"];
    let folders = folders.map(|it| home.join(it).display().to_string()).join(":");
    let mut command = server(&sandbox, "coding");
    command.env("PATH", format!("{folders}:{PATH}"));
    let client = &mut Client::connect(command);
    assert_eq!(works(client, "marked && plain && linked").matches("found").count(), 3);
    for file in closed {
        assert_has(&bash(client, &format!("cat ~/{file}")), &["Refused", "[exit code: 1]"]);
    }
}

#[test]
fn uv_can_save_its_own_files_beside_its_tools_and_nothing_else() {
    let sandbox = Sandbox::new();
    let client = &mut coding(&sandbox);
    let save = "touch .tmpAb3dEf && mv .tmpAb3dEf";
    works(client, &format!("mkdir -p ~/.local/share/uv/tools && cd $_ && {save} .gitignore"));
    assert_has(&bash(client, &format!("{save} ruff")), &["Refused", "[exit code: 1]"]);
}

#[test]
fn a_linked_worktree_uses_the_environment_of_the_main_checkout() {
    let sandbox = repository();
    real_git(&sandbox, &["worktree", "add", "linked"]);
    sandbox.write(".venv/pyvenv.cfg", "home").write("Cargo.toml", "").write("draft", "private");
    let run = |command: &str| {
        sandbox.run(&["--profile", "coding", "--workspace", "linked", "call", "bash", command])
    };
    run("cat ../.venv/pyvenv.cfg ../Cargo.toml").ok();
    assert_has(&run("cat ../draft").err(), &["Refused"]);
    assert_has(&run("echo x >../Cargo.toml").err(), &["Refused"]);
    sandbox.registry("[defaults]\nfs.deny = ['/Cargo.toml']");
    assert_has(&run("cat ../Cargo.toml").err(), &["Refused"]);
    run("cat ../.venv/pyvenv.cfg").ok();
}
