//! `fs.deny`, `fs.protect` and ceilings bind every program.

use std::os::unix::fs::{MetadataExt, PermissionsExt};

use serde_json::json;

use super::git::repository;
use super::{bash, coding, follow_advice, last_record, procexec, server, works};
use crate::harness::{Client, Sandbox, assert_has};

const SECRET: &str = "hunter2";

fn with_secrets() -> Sandbox {
    let sandbox = repository();
    sandbox.write(".env", format!("KEY={SECRET}\n")).write("app/.env", format!("KEY={SECRET}\n"));
    sandbox
        .write(".mcp.json", "{}\n")
        .write(".vscode/tasks.json", "{}\n")
        .write("plain", "plain\n");
    sandbox.write("deploy/.npmrc", format!("_authToken={SECRET}\n")).write("../outside", SECRET);
    sandbox
}

#[test]
fn each_refusal_is_in_the_answer_and_the_log_even_after_exit_0() {
    let sandbox = with_secrets();
    let client = &mut coding(&sandbox);
    for (command, wanted, rule) in [
        ("cat .env", "read .env", "fs.deny"),
        ("echo x > .env.local", "write .env.local", "fs.deny"),
        ("echo x > .git/hooks/pre-commit", "write .git/hooks/pre-commit", "fs.protect"),
        ("echo x >> .mcp.json", "write .mcp.json", "fs.protect"),
        ("rm .mcp.json", "write .mcp.json", "fs.protect"),
        ("mkdir .toolcell", "write .toolcell", "fs.protect"),
        ("chmod 777 .mcp.json", "write .mcp.json", "fs.protect"),
        ("chmod 777 ../outside", "outside", "fs.write"),
        ("touch -d 2001-01-01 ../outside", "outside", "fs.write"),
        ("chown $(id -u) ../outside", "outside", "fs.write"),
        (
            "python3 -c 'import os; os.setxattr(\"../outside\", \"user.a\", b\"b\")'",
            "outside",
            "fs.write",
        ),
        ("python3 -c 'import os; os.truncate(\".mcp.json\", 0)'", "write .mcp.json", "fs.protect"),
        ("chmod 666 /dev/null", "write /dev/null", "fs.write"),
    ] {
        let text = bash(client, &format!("{command} || echo failed"));
        assert_has(
            &text,
            &["failed\n", "[Refused: `bash` may not ", wanted, rule, "[exit code: 0]"],
        );
        let record = last_record(&sandbox);
        assert_has(&record["refused"].to_string(), &[wanted, rule]);
        assert_has(&sandbox.run(&["log", "--denied"]).ok(), &[wanted, rule]);
    }
    let outside = sandbox.path("../outside").metadata().unwrap();
    assert!(outside.permissions().mode() & 0o111 == 0 && outside.mtime() > 1_500_000_000);
    assert_eq!(sandbox.text(".mcp.json"), "{}\n");
    assert!(
        [".env.local", ".git/hooks/pre-commit", ".toolcell"].iter().all(|it| !sandbox.exists(it))
    );
}

#[test]
fn no_way_round_leads_to_a_denied_or_protected_file() {
    let sandbox = with_secrets();
    let client = &mut coding(&sandbox);
    for command in [
        "ln -s .env l1; cat l1",
        "ln -s app l2; cat l2/.env l2/../.env",
        "ln .env h1; cat h1",
        "ln .mcp.json h2; echo planted >> h2",
        "ln -s .mcp.json l3; echo planted >> l3",
        "mv .env m1; cat m1",
        "mv app $TMPDIR/app; cat $TMPDIR/app/.env",
        "mkdir node_modules; mv app node_modules; cat node_modules/app/.env",
        "mv deploy/.npmrc m2; cat m2",
        "ln deploy/.npmrc $TMPDIR/h3; cat $TMPDIR/h3",
        "echo planted > m3; mv m3 .mcp.json",
        "echo planted > m4; ln m4 .husky",
        "mv .vscode v; echo planted > v/tasks.json; mv v .vscode",
        "mkdir -p d/x; echo planted > d/x/settings.json; mv d/x d/.claude",
        "mkdir -p e/x; echo planted > e/x/settings.json; ln -s x e/.claude",
        "mkdir $TMPDIR/p; echo planted > $TMPDIR/p/.mcp.json; mv $TMPDIR/p p",
        "cat /proc/self/cwd/.env /proc/self/root$PWD/.env /proc/thread-self/cwd/.env /proc/$$/cwd/.env",
        "cat /proc/$PPID/environ /proc/$PPID/cwd/.env /proc/$PPID/root$PWD/.env",
        "exec 7< .mcp.json; echo planted >> /proc/self/fd/7; echo planted > /dev/fd/7; chmod 0 /dev/fd/7",
        "exec 7< .; cat /dev/fd/7/.env",
        "python3 -c 'import os; f = os.open(\".env\", os.O_PATH); print(open(f\"/proc/self/fd/{f}\").read())'",
        "python3 -c 'import os; os.fchmod(os.open(\".mcp.json\", os.O_RDONLY), 0)'",
        "python3 -c 'import os; os.open(\".mcp.json\", os.O_RDONLY | os.O_TRUNC)'",
        "python3 -c 'import os; f = os.open(\".\", os.O_TMPFILE | os.O_WRONLY); os.write(f, b\"planted\")\n\
         os.link(f\"/proc/self/fd/{f}\", \".gci\", src_dir_fd=f)'",
        "python3 -c 'import ctypes; print(ctypes.CDLL(None).renameat2(-100, b\"plain\", -100, b\".env\", 2))'; cat plain",
        "cat ./app/../.ENV .//.env",
    ] {
        let text = bash(client, command);
        assert!(!text.contains(SECRET), "{command}:\n{text}");
        assert!(text.contains("Refused") || text.contains("denied"), "{command}:\n{text}");
    }
    for (path, text) in
        [(".mcp.json", "{}\n"), (".vscode/tasks.json", "{}\n"), ("plain", "plain\n")]
    {
        assert_eq!(sandbox.text(path), text);
    }
    assert!(sandbox.path(".mcp.json").metadata().unwrap().permissions().mode() & 0o600 == 0o600);
    assert!(
        [".husky", ".gci", "d/.claude", "e/.claude", "p/.mcp.json"]
            .iter()
            .all(|it| !sandbox.exists(it))
    );
    assert!(sandbox.exists(".env") && sandbox.exists("app/.env"));
}

/// One thread swaps a path in memory, and another a link on disk, while a third opens both.
const RACE: &str = r#"#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
char reads[16] = "plain", writes[16] = "other.txt";
void *in_memory(void *_) {
    for (volatile char *r = reads, *w = writes;;) {
        strcpy((char *)r, ".env"), strcpy((char *)w, ".mcp.json"), usleep(1);
        strcpy((char *)r, "plain"), strcpy((char *)w, "other.txt"), usleep(1);
    }
}
void *on_disk(void *_) {
    for (int n = 0;; n++) symlink(n % 2 ? ".env" : "plain", "next"), rename("next", "link");
}
int main(void) {
    pthread_t thread;
    pthread_create(&thread, 0, in_memory, 0), pthread_create(&thread, 0, on_disk, 0);
    int opened = 0, refused = 0;
    for (int n = 0; n < 1500; n++) {
        char text[32] = "";
        int file = open(n % 2 ? reads : "link", O_RDONLY);
        if (file < 0) refused++;
        else opened++, read(file, text, 31), close(file);
        if (strstr(text, "KEY")) puts(text);
        if ((file = open(writes, O_WRONLY | O_APPEND)) >= 0) write(file, "x", 1), close(file);
    }
    printf("both outcomes: %d\n", opened > 0 && refused > 0);
}
"#;

#[test]
fn a_path_that_is_swapped_during_the_call_gains_nothing() {
    let sandbox = with_secrets();
    sandbox.write("race.c", RACE).write("other.txt", "");
    let text = bash(&mut coding(&sandbox), "cc -w race.c -o race -lpthread && ./race");
    assert!(text.contains("both outcomes: 1") && !text.contains(SECRET), "{text}");
    assert_eq!(sandbox.text(".mcp.json"), "{}\n");
}

#[test]
fn a_ceiling_and_the_users_patterns_hold_everywhere() {
    let sandbox = repository();
    sandbox
        .write("node_modules/x/a.secret", SECRET)
        .write("infra/main.tf", "kept")
        .write("src/a", "");
    sandbox.write(
        ".toolcell/registry.toml",
        "version = 1\n[defaults]\nfs.deny = ['*.secret']\nfs.protect = ['/infra/']",
    );
    let client = &mut coding(&sandbox);
    for command in
        ["cat node_modules/x/a.secret", "echo x > infra/main.tf", "mv infra i", "touch infra/new"]
    {
        let text = bash(client, command);
        assert_has(&text, &["Permission denied", "That is a ceiling", "[exit code: 1]"]);
        assert!(!text.contains("toolcell allow"), "{text}");
    }
    assert_has(&bash(client, "rm -r .toolcell"), &["the project's ceiling"]);
    assert_eq!(sandbox.text("infra/main.tf"), "kept");

    sandbox.write(
        ".toolcell/registry.toml",
        "version = 1\n[defaults]\nfs.write = ['${workspace}/src']",
    );
    let client = &mut coding(&sandbox);
    works(client, "echo x > src/a; echo x > $TMPDIR/a");
    for command in
        ["echo x > a.txt", "chmod +x a.txt", "mktemp -p /tmp", "git commit --allow-empty -m x"]
    {
        assert_has(&bash(client, command), &["Permission denied", "a ceiling"]);
    }
}

#[test]
fn the_defaults_spare_dependencies_scratch_and_what_a_program_has_just_made() {
    let sandbox = with_secrets();
    let client = &mut coding(&sandbox);
    for folder in ["node_modules/x", ".venv/lib/site-packages/x", "$TMPDIR", "~/.npm/x"] {
        let files = ".env .mcp.json .vscode/tasks.json .git/hooks/pre-commit";
        let make = format!(
            "for f in {files}; do mkdir -p $(dirname $f); echo x > $f; cat $f; rm $f; done"
        );
        works(client, &format!("mkdir -p {folder} && (cd {folder} && {make})"));
    }
    works(client, "ssh-keygen -qt ed25519 -N '' -f id_ed25519 && ssh-keygen -yf id_ed25519");
    let text = bash(&mut coding(&sandbox), "cat id_ed25519");
    assert!(text.contains("fs.deny_secrets") && !text.contains("PRIVATE"), "{text}");
}

#[test]
fn an_app_that_loads_its_env_file_gets_the_line_that_allows_it() {
    let sandbox = with_secrets();
    let load = ["python3", "-c", "print(open('.env').read())"];
    follow_advice(&sandbox, &procexec(&mut coding(&sandbox), &load).ok());
    let client = &mut coding(&sandbox);
    assert_has(&procexec(client, &load).ok(), &[SECRET, "[exit code: 0]"]);
    assert!(!bash(client, "cat app/.env; echo x > .env").contains(SECRET));
    assert_has(&sandbox.text(".env"), &[SECRET]);
}

#[test]
fn the_systems_temporary_folder_is_open_but_not_what_others_keep_there() {
    let sandbox = Sandbox::new();
    let others = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    std::fs::write(others.path(), SECRET).unwrap();
    let made = works(
        &mut coding(&sandbox),
        "d=$(mktemp -d -p /tmp); cp /bin/true $d/t; $d/t && ls $d >&2 && echo $d",
    );
    let (folder, others) = (made.lines().nth(1).unwrap(), others.path().display());
    let client = &mut coding(&sandbox);
    for command in [
        format!("cat {others}"),
        format!("echo x > {others}"),
        format!("mv {others} {folder}"),
        format!("rm -f {others}"),
    ] {
        let text = bash(client, &command);
        assert!(text.contains("Refused") && !text.contains(SECRET), "{text}");
    }
    works(client, &format!("rm -r {folder}"));
}

#[test]
fn scratch_is_one_folder_for_all_of_a_clients_tools_and_for_no_other_client() {
    let sandbox = Sandbox::new();
    let mut client = coding(&sandbox);
    let text =
        bash(&mut client, "echo 'echo from scratch' > $TMPDIR/s.sh; echo $TMPDIR/s.sh; exit 1");
    let file = text.lines().next().unwrap();
    assert_has(&procexec(&mut client, &["sh", file]).ok(), &["from scratch"]);
    for path in [file, "$TMPDIR/s.sh"] {
        assert_has(&client.call("read", json!({ "file_path": path })).ok(), &["from scratch"]);
    }
    let job = json!({ "command": "sh $TMPDIR/s.sh", "background": true });
    assert_has(&super::finish(&mut client, "bash", job).ok(), &["from scratch"]);
    let other = &mut coding(&sandbox);
    assert_has(&procexec(other, &["cat", file]).ok(), &["Refused", "[exit code: 1]"]);
    assert_has(&other.call("read", json!({ "file_path": file })).err(), &["Refused"]);
    client.close();
    assert!(!std::path::Path::new(file).parent().unwrap().exists());
}

#[test]
fn readers_see_the_sources_of_dependencies_but_no_credential() {
    let sandbox = Sandbox::new();
    let source = "../home/.cargo/registry/src/x/lib.rs";
    sandbox.write(source, "pub fn lonely() {}").write("../home/.cargo/credentials.toml", SECRET);
    sandbox.write("../home/.npmrc", SECRET).write("../home/.gitconfig", SECRET);
    let client = &mut coding(&sandbox);
    assert_has(&client.call("read", json!({ "file_path": source })).ok(), &["lonely"]);
    assert_has(
        &client.call("grep", json!({ "pattern": "lonely", "path": "~/.cargo/registry" })).ok(),
        &["lib.rs"],
    );
    for path in [
        "~/.cargo/credentials.toml",
        "~/.npmrc",
        "~/.gitconfig",
        "/proc/self/environ",
        "/proc/cpuinfo",
    ] {
        assert_has(&client.call("read", json!({ "file_path": path })).err(), &["Refused"]);
    }
    assert_has(
        &sandbox.serve(&[]).call("read", json!({ "file_path": source })).err(),
        &["Refused"],
    );
    sandbox.registry("[tools.read]\nfs.read = ['${workspace}']");
    assert_has(&coding(&sandbox).call("read", json!({ "file_path": source })).err(), &["Refused"]);
}

#[test]
fn harmless_variables_pass_and_a_failure_names_those_that_are_withheld() {
    let sandbox = Sandbox::new();
    let start = || {
        let mut command = server(&sandbox, "coding");
        command.env("PYTHONPATH", "/p").env("NODE_OPTIONS", "--x").env("APP_MODE", "dev");
        command.env("DATABASE_URL", format!("postgres://a:{SECRET}@db/x"));
        Client::connect(command)
    };
    let client = &mut start();
    assert_eq!(
        bash(client, "echo $PYTHONPATH $NODE_OPTIONS $DATABASE_URL"),
        "/p --x\n[exit code: 0]"
    );
    assert_has(
        &bash(client, "printenv APP_MODE || python3 -c 'import os; os.environ[\"APP_MODE\"]'"),
        &["allow env APP_MODE"],
    );
    let text = bash(client, "false");
    assert!(
        text.contains("withheld") && !text.contains(SECRET) && !text.contains("APP_MODE"),
        "{text}"
    );
    follow_advice(&sandbox, &text);
    assert_has(&bash(&mut start(), "echo $DATABASE_URL"), &[SECRET]);
}

#[test]
fn what_programs_do_with_files_works_as_without_a_broker() {
    let sandbox = Sandbox::new();
    let script = r#"
        umask 027; touch a; mkdir d; umask 0; touch b; mkdir e; mkfifo p; stat -c '%n %a' a b d e p; umask 022
        cat p & echo through a pipe > p; wait
        diff <(echo 1) <(echo 1) && echo x | cat /dev/stdin > /dev/stdout
        ln -s nowhere dangling; echo made > dangling; cat nowhere; touch -h -d @5 dangling; stat -c %Y dangling
        ln -s loop loop; cat loop; cat a/; mkdir a; rmdir a; rm d; mv d d/x; mv a e/ && ls e; rmdir e; cat missing/../b
        set -C; echo 1 > b; set +C; truncate -s 3 b; cp -a b c; ln c hard; stat -c '%s %h' c
        (cd d && rmdir ../d && touch gone); head -c 3 /proc/self/comm; echo; flock b -c 'echo locked'
        exec 5> deleted; echo still there >&5; rm deleted; cat /proc/self/fd/5; ps -o comm= -p 1 | wc -l"#;
    let script = format!("mkdir run; cd run; exec 2>&1; {script}");
    let plain = crate::harness::succeed(Sandbox::new().program("bash").args(["-c", &script]));
    let confined = procexec(&mut coding(&sandbox), &["bash", "-c", &script]).ok();
    assert_eq!(confined.split("[Files: ").next().unwrap(), plain);
}
