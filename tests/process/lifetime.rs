//! When programs end, and what they take along.

use serde_json::json;

use super::{bash, coding, finish, job_id, procexec, word_after};
use crate::harness::{Client, Sandbox, assert_has, eventually, succeed};

/// A tree with a child in the background, an orphan in a session of its own, and one that ignores
/// SIGTERM. Each notes its id in `pids`.
const TREE: &str = r#"echo go
sleep 999 & echo $! >> pids
(setsid sleep 999 & echo $! >> pids)
sh -c 'trap "" TERM; echo $$ >> pids; exec sleep 999' &
sh -c 'echo $$ >> pids; exec sleep 999'"#;

fn pids(sandbox: &Sandbox) -> Vec<String> {
    std::fs::read_to_string(sandbox.path("pids"))
        .unwrap_or_default()
        .lines()
        .map(str::to_owned)
        .collect()
}

pub fn is_running(pid: &str) -> bool {
    assert!(pid.parse::<u32>().is_ok(), "{pid:?}");
    std::fs::exists(format!("/proc/{pid}")).unwrap()
}

fn is_any_left(sandbox: &Sandbox) -> bool {
    pids(sandbox).iter().any(|pid| is_running(pid))
}

#[test]
fn a_timeout_gives_the_output_so_far_and_leaves_no_process() {
    for (tool, mut call) in [
        ("bash", json!({ "command": TREE })),
        ("procexec", json!({ "command": "sh", "args": ["-c", TREE] })),
    ] {
        let sandbox = Sandbox::new();
        let client = &mut coding(&sandbox);
        // On a loaded machine a second may not be enough to start the tree.
        let mut texts = [1, 5, 25].into_iter().map(|seconds| {
            sandbox.write("pids", "");
            call["timeout_sec"] = seconds.into();
            client.call(tool, call.clone()).err()
        });
        let text = texts.find(|_| pids(&sandbox).len() == 4).unwrap();
        assert_has(&text, &["timed out", "\ngo"]);
        assert!(!is_any_left(&sandbox));
    }
}

#[test]
fn a_narrowed_call_that_times_out_says_where_its_log_is() {
    let sandbox = Sandbox::new();
    let client = &mut coding(&sandbox);
    let call = |seconds| json!({ "command": "echo hidden; sleep 999", "grep": "FAILED", "timeout_sec": seconds });
    let mut texts =
        [1, 2, 4, 8, 16].into_iter().map(|seconds| client.call("bash", call(seconds)).err());
    let text = texts.find(|text| text.contains("output_id=")).unwrap();
    assert!(!text.contains("hidden"), "{text}");
    let page = json!({ "operation": "output", "output_id": word_after(&text, "output_id=") });
    assert_has(&client.call("toolbox", page).ok(), &["hidden"]);
}

#[test]
fn a_cancel_and_every_end_of_the_server_take_the_whole_tree() {
    let ways: [fn(Client, u64) -> Option<Client>; 3] = [
        |mut client, call| {
            client.cancel(call);
            Some(client)
        },
        |client, _| {
            client.close();
            None
        },
        // This is `kill -9`.
        |_, _| None,
    ];
    for end in ways {
        let sandbox = Sandbox::new();
        let mut client = coding(&sandbox);
        finish(
            &mut client,
            "bash",
            json!({ "command": "sleep 999 & echo $! >> pids; echo $TMPDIR > scratch", "session_id": "idle" }),
        )
        .ok();
        let idle = pids(&sandbox).remove(0);
        sandbox.write("pids", "");
        let call = client.start_call("bash", json!({ "command": TREE }));
        eventually("the tree starts", || pids(&sandbox).len() == 4);
        let client = end(client, call);
        eventually("the tree ends", || !is_any_left(&sandbox));
        eventually("an idle shell lives as long as its server", || {
            is_running(&idle) == client.is_some()
        });
        eventually("and so does the scratch folder", || {
            std::fs::exists(sandbox.text("scratch").trim()).unwrap() == client.is_some()
        });
    }
}

#[test]
fn a_supervisor_that_is_told_to_end_takes_the_whole_tree() {
    let sandbox = Sandbox::new();
    let client = &mut coding(&sandbox);
    let script = format!("echo $PPID > supervisor\n{TREE}");
    let call = client.start_call("procexec", json!({ "command": "sh", "args": ["-c", script] }));
    eventually("the tree starts", || pids(&sandbox).len() == 4);
    succeed(sandbox.program("sh").args(["-c", "kill $(cat supervisor)"]));
    assert_has(&client.answer(call).ok(), &["go\n", "[exit code: 143]"]);
    eventually("the tree ends", || !is_any_left(&sandbox));
}

#[test]
fn a_call_waits_for_the_exit_and_not_for_the_pipe() {
    let sandbox = Sandbox::new();
    let client = &mut coding(&sandbox);
    let script = "setsid sleep 999 & echo $! >> pids; echo ok";
    assert_has(&procexec(client, &["sh", "-c", script]).ok(), &["ok\n", "[exit code: 0]"]);
    assert!(!is_any_left(&sandbox), "procexec leaves nothing");
    assert_has(&bash(client, script), &["ok\n", "[exit code: 0]"]);
    assert!(is_any_left(&sandbox), "a session keeps what it has started");
    assert_has(&client.call("bash", json!({ "command": "", "disconnect": true })).ok(), &["Ended"]);
    assert!(!is_any_left(&sandbox));
}

#[test]
fn a_program_gets_time_to_tidy_up() {
    let sandbox = Sandbox::new();
    let client = &mut coding(&sandbox);
    let script = "trap ': > tidied; exit' TERM; : > started; sleep 999 & wait";
    let call = client.start_call("procexec", json!({ "command": "sh", "args": ["-c", script] }));
    eventually("it starts", || sandbox.exists("started"));
    client.cancel(call);
    eventually("it tidies up", || sandbox.exists("tidied"));
}

#[test]
fn a_long_command_becomes_a_job_and_reports_progress() {
    let sandbox = Sandbox::new();
    sandbox.registry("[tools.procexec]\nlimits.yield_after_sec = 1");
    let client = &mut coding(&sandbox);
    bash(client, "mkfifo gate");
    let arguments =
        json!({ "command": "sh", "args": ["-c", "printf 'waiting...'; cat gate; exit 3"] });
    let call = client.start(
        "tools/call",
        json!({ "name": "procexec", "arguments": arguments, "_meta": { "progressToken": "p" } }),
    );
    let mut answer = client.answer(call);
    let job = job_id(&answer).unwrap();
    eventually("the unfinished line is shown", || {
        answer.text.contains("waiting...") || {
            answer = client
                .call("toolbox", json!({ "operation": "wait", "job_id": job, "wait_sec": 1 }));
            false
        }
    });
    sandbox.write("gate", " done\n");
    let last = finish(client, "toolbox", json!({ "operation": "wait", "job_id": job })).ok();
    assert_has(&last, &["waiting... done\n[exit code: 3]"]);

    let arguments = json!({ "command": "echo compiling; cat gate" });
    let call = client.start(
        "tools/call",
        json!({ "name": "bash", "arguments": arguments, "_meta": { "progressToken": "q" } }),
    );
    client.receive(|message| {
        message["params"]["progressToken"] == "q" && message["params"]["message"] == "compiling"
    });
    sandbox.write("gate", "");
    client.answer(call).ok();
}
