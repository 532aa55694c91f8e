//! Sessions of the `bash` tool.

use serde_json::json;

use super::lifetime::is_running;
use super::{bash, coding, finish, job_id};
use crate::harness::{Sandbox, assert_has, eventually};

const SET_UP: &str =
    "cd sub; plain='a b'; export SHARED=\"it's\"; list=(x y); greet() { echo hello; }";
const LOOK: &str = "echo \"${PWD##*/} $plain $(printenv SHARED) ${list[1]} $(greet)\"";
const SEEN: &str = "sub a b it's y hello\n";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("sub/deep/file", "");
    sandbox
}

#[test]
fn a_session_keeps_its_state_and_shares_it_with_no_other() {
    let sandbox = sandbox();
    let client = &mut coding(&sandbox);
    assert_eq!(bash(client, SET_UP), "[exit code: 0]");
    assert_eq!(bash(client, LOOK), format!("{SEEN}[exit code: 0]"));
    let other = json!({ "command": "echo ${PWD##*/} $plain", "session_id": "other" });
    assert_eq!(client.call("bash", other).ok(), "work\n[exit code: 0]");
    assert_eq!(
        client.call("bash", json!({ "command": "ls", "cwd": "sub/deep" })).ok(),
        "file\n[exit code: 0]"
    );
    assert_eq!(
        client.call("bash", json!({ "command": "ls", "disconnect": true })).ok(),
        "file\n[exit code: 0]"
    );
    assert_eq!(bash(client, "echo ${PWD##*/} $plain"), "work\n[exit code: 0]");
}

#[test]
fn no_command_wedges_a_session() {
    let sandbox = sandbox();
    let client = &mut coding(&sandbox);
    bash(client, SET_UP);
    let long = format!("cat <<'END' | wc -c\n{}\nEND", "x".repeat(99_999));
    for (command, ending) in [
        ("echo 'unclosed", "[exit code: 2]"),
        ("if true; then", "[exit code: 2]"),
        ("echo $(", "[exit code: 2]"),
        ("cat <<END\nnever ended", "never ended\n[exit code: 0]"),
        ("echo $((1/0))", "[exit code: 1]"),
        ("echo trailing \\", "[exit code: 0]"),
        ("# a comment", "[exit code: 0]"),
        ("-x", "[exit code: 127]"),
        ("break", "[exit code: 0]"),
        ("continue", "[exit code: 0]"),
        ("continue 2", "[exit code: 0]"),
        ("TMOUT=0.001", "[exit code: 0]"),
        ("exec >/dev/null 2>&1", "[exit code: 0]"),
        (
            "echo x >> once; wc -l < once",
            "1\n[Files: created sub/once. `undo` takes that back]\n[exit code: 0]",
        ),
        ("true\nnosuch", "bash: line 2: nosuch: command not found\n[exit code: 127]"),
        ("rm once\nfi", "`fi'\n[exit code: 2]"),
        ("shopt -s extglob\nls -d !(deep)", "once\n[exit code: 0]"),
        ("set -euxo pipefail; IFS=,", "[exit code: 0]"),
        ("false; echo still $nosuch", "still\n[exit code: 0]"),
        ("false | true", "[exit code: 0]"),
        ("printf '0\\0a\\0b\\0'; (exit 5)", "[exit code: 5]"),
        ("exec 3>$TMPDIR/log 0<&-", "[exit code: 0]"),
        (&long, "100000\n[exit code: 0]"),
    ] {
        let text = bash(client, command);
        assert!(text.ends_with(ending), "{command:.40}: {text}");
        assert_eq!(bash(client, LOOK), format!("{SEEN}[exit code: 0]"), "after {command:.40}");
    }
}

#[test]
fn state_survives_an_exit_and_a_timeout() {
    let sandbox = sandbox();
    let client = &mut coding(&sandbox);
    bash(client, SET_UP);
    let restored = format!(
        "{SEEN}[this is a new shell, with the last one's directory and variables]\n[exit code: 0]"
    );
    for (command, text) in [
        ("echo bye; exit 3", "bye\n[exit code: 3]"),
        ("set -e; false; echo no", "[exit code: 1]"),
        ("break 2", "[exit code: 0]"),
        ("set -n", "[exit code: 0]"),
        ("shift 1 2 2>/dev/null", "[exit code: 1]"),
    ] {
        assert_eq!(bash(client, command), text);
        assert_eq!(bash(client, LOOK), restored);
    }
    client.call("bash", json!({ "command": "sleep 999", "timeout_sec": 1 })).err();
    assert!(bash(client, LOOK).starts_with(SEEN));
    assert_eq!(bash(client, "touch $TMPDIR/f"), "[exit code: 0]");
}

#[test]
fn a_command_never_runs_elsewhere_because_its_directory_is_gone() {
    let sandbox = sandbox();
    let client = &mut coding(&sandbox);
    bash(client, &format!("{SET_UP}; mkdir \"it's é\"; cd it*"));
    bash(client, "exit");
    assert!(bash(client, "echo ${PWD##*/}; cd $(mktemp -d)").starts_with("it's é\n"));
    bash(client, "rmdir $PWD; exit");
    for background in [false, true] {
        let call = json!({ "command": "touch made", "background": background });
        assert_has(&finish(client, "bash", call).err(), &["nothing ran", "is gone", "`cwd`"]);
    }
    assert!(!sandbox.exists("made"));
    assert!(
        finish(client, "bash", json!({ "command": LOOK, "cwd": "sub" })).ok().starts_with(SEEN)
    );
}

#[test]
fn a_job_or_a_long_command_never_blocks_the_session() {
    let sandbox = sandbox();
    let client = &mut coding(&sandbox);
    bash(client, &format!("mkfifo gate; {SET_UP}"));
    let started = client.call(
        "bash",
        json!({ "command": format!("{LOOK} > ../seen; cat ../gate"), "background": true }),
    );
    assert_eq!(bash(client, LOOK), format!("{SEEN}[exit code: 0]"));
    sandbox.write("gate", "");
    finish(client, "toolbox", json!({ "operation": "wait", "job_id": job_id(&started).unwrap() }))
        .ok();
    assert_eq!(sandbox.text("seen"), SEEN);

    let long = client.start_call("bash", json!({ "command": "touch ../busy; cat ../gate" }));
    eventually("it starts", || sandbox.exists("busy"));
    assert_has(&bash(client, LOOK), &[SEEN, "is busy"]);
    sandbox.write("gate", "");
    client.answer(long).ok();
}

#[test]
fn what_runs_in_the_background_is_not_blocked_between_calls() {
    let sandbox = sandbox();
    let client = &mut coding(&sandbox);
    bash(client, "mkfifo gate; { cat gate; seq 200000; touch finished; } &");
    sandbox.write("gate", "");
    eventually("it finishes", || sandbox.exists("finished"));
    assert_has(&bash(client, "echo now"), &["\n200000\nnow\n"]);
}

#[test]
fn a_reload_that_narrows_the_grant_ends_the_session_and_one_that_widens_it_is_followed() {
    let sandbox = sandbox();
    sandbox.registry("").write("../home/notes.txt", "notes\n");
    let client = &mut coding(&sandbox);
    bash(client, SET_UP);
    sandbox.registry("[tools.bash]\nfs.read = [\"...\", \"${home}\"]");
    eventually("the wider grant applies", || {
        bash(client, "cat ~/notes.txt").starts_with("notes\n")
    });
    assert!(bash(client, LOOK).starts_with(SEEN));

    let text = bash(client, "sleep 999 & echo $!");
    sandbox.registry("");
    eventually("the shell ends with no further call", || !is_running(text.lines().next().unwrap()));
    assert_has(&bash(client, "echo \"<$plain>\"; cat ~/notes.txt"), &["<>\n", "Permission denied"]);
}

#[test]
fn sessions_are_limited() {
    let sandbox = sandbox();
    let client = &mut coding(&sandbox);
    let open = |name: usize| json!({ "command": ":", "session_id": format!("s{name}") });
    for name in 0..16 {
        client.call("bash", open(name)).ok();
    }
    assert_has(&client.call("bash", open(16)).err(), &["16 sessions", "s0, s1"]);
    client.call("bash", json!({ "command": "", "session_id": "s0", "disconnect": true })).ok();
    client.call("bash", open(16)).ok();
}
