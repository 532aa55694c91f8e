//! The `sftp` tool.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use serde_json::{Value, json};

use super::sshd::Sshd;
use crate::harness::plugins::word_after;
use crate::harness::{Answer, Client, Sandbox, assert_has, eventually, succeed};

fn sftp(client: &mut Client, sshd: &Sshd, operation: &str, mut more: Value) -> Answer {
    more["operation"] = operation.into();
    let answer = client.call("sftp", sshd.with(more));
    if answer.text.contains("job_id=") {
        client.collect(&word_after(&answer.text, "job_id="))
    } else {
        answer
    }
}

fn start(config: &str) -> (Sandbox, Sshd, Client) {
    let (sandbox, sshd) = Sandbox::with_sshd(config);
    let client = sandbox.serve(&["--profile", "remote"]);
    (sandbox, sshd, client)
}

fn names(sshd: &Sshd, folder: &str) -> String {
    succeed(
        std::process::Command::new("sh")
            .args(["-c", "find . ! -type d | sort | xargs"])
            .current_dir(sshd.home.join(folder)),
    )
}

#[test]
fn a_large_file_goes_each_way_exactly_in_little_memory() {
    let (sandbox, sshd, mut client) = start("");
    let mut rng = fastrand::Rng::with_seed(5);
    let mut block = vec![0; 1_000_003];
    rng.fill(&mut block);
    // The larger size also passes the point at which a connection changes its keys.
    let blocks = if cfg!(feature = "slow-tests") { 1100 } else { 100 };
    sandbox.write("big", block.repeat(blocks)).write("small", "x");
    sftp(&mut client, &sshd, "upload", json!({ "local_path": "small", "remote_path": "small" }))
        .ok();
    let before = client.memory_mb("VmRSS");
    // This resets the peak, which compiling the plugin may have raised.
    fs::write(format!("/proc/{}/clear_refs", client.pid()), "5").unwrap();
    assert_has(
        &sftp(&mut client, &sshd, "upload", json!({ "local_path": "big", "remote_path": "~/" }))
            .ok(),
        &[&format!("{} bytes", blocks * block.len())],
    );
    sftp(&mut client, &sshd, "download", json!({ "remote_path": "big", "local_path": "back" }))
        .ok();
    let grown = client.memory_mb("VmHWM").saturating_sub(before);
    assert!(grown < 50, "the server grew by {grown} MB");
    for copy in ["../server/home/big", "back"] {
        succeed(sandbox.program("cmp").args(["big", copy]));
    }
}

#[test]
fn transfers_respect_the_grant_and_what_is_there() {
    let (sandbox, sshd, mut client) = start("");
    let odd = "-a b'$(c);é";
    sandbox
        .write(&format!("tree/sub/{odd}"), "odd")
        .write("tree/empty", "")
        .write("tree/.env", "A=1")
        .write("run", "new");
    fs::set_permissions(sandbox.path("run"), fs::Permissions::from_mode(0o755)).unwrap();
    let mut call = |operation, more| sftp(&mut client, &sshd, operation, more);
    assert_has(
        &call("upload", json!({ "local_path": "tree", "remote_path": "t" })).err(),
        &["`recursive`"],
    );
    assert_has(
        &call("upload", json!({ "local_path": "tree", "remote_path": "a/t", "recursive": true }))
            .ok(),
        &["2 files", "1 denied"],
    );
    assert_has(
        &call("upload", json!({ "local_path": "tree/.env", "remote_path": "e" })).err(),
        &["Refused"],
    );
    assert_has(
        &call("upload_many", json!({ "local_paths": ["run", "tree/empty"], "remote_path": "a/t" }))
            .err(),
        &["overwrite", "Nothing was sent"],
    );
    assert!(!sshd.home.join("a/t/run").exists());
    call("upload_many", json!({ "files": [{ "local_path": "run", "remote_path": "a/t/run" }] }))
        .ok();

    sandbox
        .write("../server/home/private", "old")
        .symlink("private", "../server/home/link")
        .write("../server/home/a/t/.env", "B=2");
    fs::set_permissions(sshd.home.join("private"), fs::Permissions::from_mode(0o600)).unwrap();
    call("upload", json!({ "local_path": "run", "remote_path": "link", "overwrite": true })).ok();
    assert_eq!(
        (
            sandbox.text("../server/home/private"),
            sshd.home.join("private").metadata().unwrap().mode() & 0o777
        ),
        ("new".into(), 0o600)
    );

    assert_has(
        &call("download", json!({ "remote_path": "a/t", "local_path": "in/", "recursive": true }))
            .ok(),
        &["3 files", "1 denied"],
    );
    assert_eq!(sandbox.text(&format!("in/t/sub/{odd}")), "odd");
    assert_eq!(sandbox.path("in/t/run").metadata().unwrap().mode() & 0o777, 0o755);
    assert_has(
        &call("download", json!({ "remote_path": "link", "local_path": "run" })).err(),
        &["overwrite"],
    );
    assert_has(
        &call("download", json!({ "remote_path": "link", "local_path": "../outside" })).err(),
        &["Refused"],
    );
    assert_has(
        &call("download", json!({ "remote_path": "/dev/zero", "local_path": "z" })).err(),
        &["not a regular file"],
    );
}

#[test]
fn sync_sends_only_what_changed_and_nothing_ignored_or_denied() {
    let (sandbox, sshd, mut client) = start("");
    sandbox
        .write(".gitignore", "target\n")
        .write("target/x", "")
        .write(".env", "A=1")
        .write(".git/HEAD", "")
        .write("src/a", "one");
    let mut sync =
        || sftp(&mut client, &sshd, "sync", json!({ "local_path": ".", "remote_path": "p" })).ok();
    assert_has(&sync(), &["2 files", "1 ignored", "1 denied"]);
    assert_eq!(names(&sshd, "p"), "./.gitignore ./src/a\n");
    assert_has(&sync(), &["0 files", "2 unchanged"]);
    for same_size in ["two", "six"] {
        sandbox.write("src/a", same_size);
        assert_has(&sync(), &["1 file (3 bytes), 1 unchanged"]);
        assert_eq!(sandbox.text("../server/home/p/src/a"), same_size);
    }
}

#[test]
fn manages_remote_files() {
    // A server without OpenSSH's atomic rename takes the other way to replace a file.
    let (sandbox, sshd, mut client) =
        start("Subsystem sftp /usr/lib/openssh/sftp-server -P posix-rename");
    let mut call = |operation, more| sftp(&mut client, &sshd, operation, more);
    assert_has(&call("mkdir", json!({ "remote_path": "a/b" })).err(), &["`recursive`"]);
    call("mkdir", json!({ "remote_path": "a/b", "recursive": true })).ok();
    sandbox
        .write("../server/home/a/f", "12345")
        .write("../server/home/a/g", "")
        .write("../server/home/keep/k", "");
    sandbox.symlink("../keep", "../server/home/a/out");
    succeed(sandbox.program("touch").args(["-d", "2024-02-29T23:59:58Z", "../server/home/a/f"]));
    call("chmod", json!({ "remote_path": "a/f", "mode": "640" })).ok();
    assert_has(
        &call("rename", json!({ "remote_path": "a/f", "new_path": "a/g" })).err(),
        &["`overwrite`"],
    );
    call("rename", json!({ "remote_path": "a/f", "new_path": "a/g", "overwrite": true })).ok();
    let listing = call("ls", json!({ "remote_path": "a" })).ok();
    assert_has(&listing, &[" b/\nfile  0640          5 2024-02-29T23:59:58Z g\nlink "]);
    assert_has(&call("stat", json!({ "remote_path": "a/out" })).ok(), &["a/out -> ", "/home/keep"]);
    assert_has(&call("stat", json!({ "remote_path": "a/f" })).err(), &["no remote a/f"]);
    assert_has(&call("rm", json!({ "remote_path": "a" })).err(), &["not empty"]);
    assert_has(
        &call("rm", json!({ "remote_path": "~", "recursive": true })).err(),
        &["home folder"],
    );
    call("rm", json!({ "remote_path": "a/", "recursive": true })).ok();
    assert_eq!(names(&sshd, ""), "./keep/k\n");
}

#[test]
fn a_transfer_that_is_cut_short_leaves_no_partial_file() {
    let (sandbox, sshd, mut client) = start("");
    for path in [sandbox.path("huge"), sshd.home.join("far")] {
        fs::File::create(path).unwrap().set_len(3 << 30).unwrap();
    }
    let job = sshd.with(json!({ "operation": "upload", "local_path": "huge", "remote_path": "new", "background": true }));
    let job = word_after(&client.call("sftp", job).ok(), "job_id=");
    eventually("the upload starts", || names(&sshd, "").contains(".part"));
    client.call("toolbox", json!({ "operation": "cancel", "job_id": job }));
    eventually("its part is removed", || names(&sshd, "") == "./far\n");

    let mut request = json!({ "name": "sftp", "_meta": { "progressToken": 1 } });
    request["arguments"] =
        sshd.with(json!({ "operation": "download", "remote_path": "far", "local_path": "near" }));
    let call = client.start("tools/call", request);
    client.receive(|message| {
        message["method"] == "notifications/progress"
            && message["params"]["message"].to_string().contains("far")
    });
    sshd.drop_connections();
    assert_has(&client.answer(call).err(), &["connection was lost"]);
    assert!(!sandbox.exists("near"));
    assert_has(&sftp(&mut client, &sshd, "ls", json!({})).ok(), &["far"]);
}

#[test]
fn a_part_that_a_lost_connection_left_is_removed_by_the_next_call() {
    let (sandbox, sshd, mut client) = start("");
    fs::File::create(sandbox.path("huge")).unwrap().set_len(3 << 30).unwrap();
    let upload = json!({ "operation": "upload", "local_path": "huge", "remote_path": "new" });
    let call = client.start_call("sftp", sshd.with(upload));
    eventually("the upload starts", || names(&sshd, "").contains(".part"));
    sshd.drop_connections();
    client.answer(call).err();
    assert_has(&sftp(&mut client, &sshd, "ls", json!({})).ok(), &["is empty"]);
}

#[test]
fn a_name_that_is_not_utf8_keeps_its_bytes() {
    let (sandbox, sshd, mut client) = start("");
    // The last is a name that holds the character by which the first one's byte is spelt.
    let files: [&[u8]; 3] =
        [b"d\xe9j\xe0/caf\xe9", b"d\xe9j\xe0/caf\xe8", "caf\u{EFE9}".as_bytes()];
    for name in files {
        let path = sshd.home.join("t").join(OsStr::from_bytes(name));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, name).unwrap();
    }
    let mut call = |operation, more| sftp(&mut client, &sshd, operation, more).ok();
    call("download", json!({ "remote_path": "t", "local_path": "t", "recursive": true }));
    call("rm", json!({ "remote_path": "t", "recursive": true }));
    assert!(!sshd.home.join("t").exists());
    for _ in ["new", "replaced"] {
        call(
            "upload",
            json!({ "local_path": "t", "remote_path": "u", "recursive": true, "overwrite": true }),
        );
    }
    for name in files {
        for root in [sandbox.path("t"), sshd.home.join("u")] {
            assert_eq!(fs::read(root.join(OsStr::from_bytes(name))).unwrap(), name);
        }
    }
}

#[test]
fn downloads_a_file_that_is_shorter_or_longer_than_its_stated_size() {
    let (sandbox, sshd, mut client) = start("");
    for path in ["/sys/devices/system/cpu/online", "/proc/version"] {
        let download = json!({ "remote_path": path, "local_path": "copy", "overwrite": true });
        sftp(&mut client, &sshd, "download", download).ok();
        assert_eq!(sandbox.bytes("copy"), fs::read(path).unwrap());
        assert_ne!(sandbox.bytes("copy").len() as u64, fs::metadata(path).unwrap().len());
    }
}

#[test]
fn a_replaced_file_keeps_its_owner_and_links_whatever_the_server_forbids() {
    let forbidden = [
        "symlink",
        "fsetstat",
        "rename",
        "copy-data",
        "rename,posix-rename",
        "posix-rename,remove",
        "rename,posix-rename,copy-data",
        "rename,posix-rename,remove,read",
    ];
    for requests in forbidden {
        let (sandbox, sshd, mut client) =
            start(&format!("Subsystem sftp /usr/lib/openssh/sftp-server -P {requests}"));
        sandbox
            .write("../server/home/linked", "the old text")
            .write("../server/home/owned", "the old text");
        fs::hard_link(sshd.home.join("linked"), sshd.home.join("twin")).unwrap();
        // Only root can give a file away.
        let owner =
            if sshd.user == "root" { 12345 } else { sandbox.root.metadata().unwrap().uid() };
        std::os::unix::fs::chown(sshd.home.join("owned"), Some(owner), None).unwrap();
        sandbox.write("file", "new text");
        let files = ["linked", "new", "owned"]
            .map(|name| json!({ "local_path": "file", "remote_path": name }));
        sftp(&mut client, &sshd, "upload_many", json!({ "files": files, "overwrite": true })).ok();
        sftp(&mut client, &sshd, "upload", json!({ "local_path": "file", "remote_path": "plain" }))
            .ok();
        assert_eq!(names(&sshd, ""), "./linked ./new ./owned ./plain ./twin\n", "{requests}");
        for name in ["new", "owned", "plain", "twin"] {
            assert_eq!(
                sandbox.text(&format!("../server/home/{name}")),
                "new text",
                "{requests}: {name}"
            );
        }
        assert_eq!(sshd.home.join("owned").metadata().unwrap().uid(), owner, "{requests}");
    }
}

#[test]
fn a_private_folder_stays_private_and_a_missing_repository_is_counted() {
    let (sandbox, sshd, mut client) = start("");
    sandbox.write("t/own/a", "").write("t/.git/HEAD", "");
    fs::set_permissions(sandbox.path("t/own"), fs::Permissions::from_mode(0o700)).unwrap();
    let upload = json!({ "local_path": "t", "remote_path": "t", "recursive": true });
    assert_has(&sftp(&mut client, &sshd, "upload", upload).ok(), &["1 .git"]);
    sandbox.write("../server/home/t/.git/HEAD", "");
    let download = json!({ "remote_path": "t", "local_path": "back", "recursive": true });
    assert_has(&sftp(&mut client, &sshd, "download", download).ok(), &["1 .git"]);
    for folder in [sshd.home.join("t/own"), sandbox.path("back/own")] {
        assert_eq!(folder.metadata().unwrap().mode() & 0o777, 0o700);
    }
}
