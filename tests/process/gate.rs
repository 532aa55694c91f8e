//! `process.allow`, `process.deny` and `process.env`, and what `check` and `explain` say.

use serde_json::json;

use super::{PATH, bash, coding, procexec, server, write_program};
use crate::harness::{Client, Sandbox, assert_has};

#[test]
fn deny_sees_through_options_paths_links_and_the_shell() {
    let sandbox = Sandbox::new();
    sandbox
        .registry("[defaults]\nprocess.deny = [\"git push --force\"]")
        .symlink("/usr/bin/git", "alias");
    let client = &mut coding(&sandbox);
    for command in [
        "git push --force",
        "git -C . push origin --force",
        "/usr/bin/git push --force",
        "./alias push --force",
    ] {
        let words: Vec<&str> = command.split(' ').collect();
        assert_has(
            &procexec(client, &words).err(),
            &["Refused", "\"git push --force\" in process.deny"],
        );
    }
    assert_has(&procexec(client, &["git", "push"]).ok(), &["not a git repository"]);
    for script in [
        "git -C . push origin '--force'",
        "timeout 60 git push $(git remote) --force",
        "2>log git push --force",
        "said=\"$(git push --force)\"",
        "echo $((1 << 4))\ngit push --force",
        "git commit -m \"$(cat <<'END'\nFit the 7\" screen\nEND\n)\" && git push --force",
    ] {
        let call = json!({ "command": format!("touch made; {script}") });
        assert_has(&client.call("bash", call).err(), &["Refused", "process.deny"]);
    }
    assert!(!sandbox.exists("made"));
    assert_eq!(bash(client, "echo git push --force"), "git push --force\n[exit code: 0]");
    let quoted = "echo \"$(cat <<'END'\nRevert \"a; git push --force now\"\nEND\n)\"";
    assert_has(&bash(client, quoted), &["Revert", "[exit code: 0]"]);
}

#[test]
fn an_allowed_name_means_only_the_program_on_the_servers_path() {
    let sandbox = Sandbox::new();
    sandbox
        .registry("[tools.procexec]\nprocess.allow = [\"git --version\", \"${workspace}/tool\"]");
    for path in ["git", "bin/git", "tool"] {
        write_program(&sandbox, path, "#!/bin/sh\necho planted\n");
    }
    let serve = |path: String| {
        let mut command = server(&sandbox, "coding");
        command.env("PATH", path);
        Client::connect(command)
    };
    let client = &mut serve(format!(".:bin::{PATH}"));
    for program in ["git", "/usr/bin/git"] {
        assert_has(&procexec(client, &[program, "--version"]).ok(), &["git version"]);
    }
    assert_has(&procexec(client, &["./tool"]).ok(), &["planted"]);
    for words in [&["./git", "--version"][..], &["git", "status"], &["ls"], &["nosuch"]] {
        assert_has(&procexec(client, words).err(), &["Refused", words[0], "process.allow"]);
    }
    for name in ["PATH", "LD_PRELOAD", "DYLD_INSERT_LIBRARIES", "HOME", "GIT_EXEC_PATH"] {
        let call = json!({ "command": "git", "args": ["--version"], "env": { name: sandbox.path("bin") } });
        assert_has(&client.call("procexec", call).err(), &["Refused", name]);
    }
    let client = &mut serve(format!("{}:{PATH}", sandbox.path("bin").display()));
    assert_has(&procexec(client, &["git", "--version"]).err(), &["Refused"]);
}

#[test]
fn only_listed_variables_are_inherited() {
    let sandbox = Sandbox::new();
    sandbox.registry("[tools.procexec]\nprocess.env = [\"APP_*\"]");
    let mut command = server(&sandbox, "coding");
    command.env("APP_MODE", "test").env("API_TOKEN", "hush").env("CARGO_REGISTRY_TOKEN", "hush");
    let client = &mut Client::connect(command);
    let (narrow, default) = (procexec(client, &["env"]).ok(), bash(client, "env"));
    assert!(narrow.contains("APP_MODE=test") && !narrow.contains("HOME="), "{narrow}");
    assert!(default.contains("HOME=") && !default.contains("APP_MODE"), "{default}");
    assert!(!narrow.contains("hush") && !default.contains("hush"));
}

#[test]
fn a_programs_variables_do_not_reach_its_unconfined_supervisor() {
    let sandbox = Sandbox::new();
    let client = &mut coding(&sandbox);
    let text = bash(client, "echo $PPID");
    let supervisor = text.lines().next().unwrap();
    assert_eq!(std::fs::read(format!("/proc/{supervisor}/environ")).unwrap(), b"");
    // No thread could have a stack this large.
    let size = (1_u64 << 60).to_string();
    let call = json!({ "command": "printenv", "args": ["RUST_MIN_STACK"], "env": { "RUST_MIN_STACK": size } });
    assert_eq!(client.call("procexec", call).ok(), format!("{size}\n[exit code: 0]"));
}

#[test]
fn check_and_explain_say_what_a_grant_does_not_hold() {
    let sandbox = Sandbox::new();
    let run = |command: &[&str]| sandbox.run(&[&["--profile", "coding"], command].concat()).ok();
    let default = run(&["check"]);
    assert!(!default.contains("moot") && !default.contains("unconfined"), "{default}");
    assert_has(
        &run(&["explain", "bash"]),
        &["confined by Landlock", "fs.deny and fs.protect bind them too"],
    );
    sandbox.registry(
        "[tools.procexec]\nprocess.allow = [\"cargo\", \"python3.13\"]\n[tools.bash]\nprocess.confine = \"off\"",
    );
    let warned = run(&["check"]);
    assert_has(
        &warned,
        &[
            "procexec: \"python3.13\" is a shell or interpreter",
            "bash: process.confine = \"off\"",
            "toolcell's own files",
        ],
    );
    assert_has(&run(&["explain", "bash"]), &["run unconfined"]);
}
