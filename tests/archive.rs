//! `compress` and `decompress`, against tar, zip and Python.

mod compressed;

use serde_json::json;

use crate::harness::{Sandbox, assert_has, succeed};

#[track_caller]
fn shell(sandbox: &Sandbox, script: &str) -> String {
    succeed(sandbox.program("sh").args(["-ec", script]))
}

/// Runs Python with `tar(name, *entries)` and `zip(name, *entries)`. An entry is a name and its
/// bytes, or a name, `"->"` (a symbolic link) or `"=>"` (a hard link), and a target.
#[track_caller]
fn python(sandbox: &Sandbox, script: &str) {
    const PRELUDE: &str = r#"
import io, tarfile, zipfile
def tar(path, *entries):
    with tarfile.open(path, "w:gz") as archive:
        for name, *body in entries:
            info = tarfile.TarInfo(name)
            if len(body) == 2:
                info.type = tarfile.SYMTYPE if body[0] == "->" else tarfile.LNKTYPE
                info.linkname = body[1]
                archive.addfile(info)
            else:
                info.size = len(body[0])
                archive.addfile(info, io.BytesIO(body[0]))
def zip(path, *entries):
    with zipfile.ZipFile(path, "w") as archive:
        for name, *body in entries:
            info = zipfile.ZipInfo(name)
            info.external_attr = (0o120777 if len(body) == 2 else 0o100644) << 16
            archive.writestr(info, body[-1], zipfile.ZIP_DEFLATED)
def patch(path, old, new):
    data = open(path, "rb").read()
    assert old in data
    open(path, "wb").write(data.replace(old, new))
"#;
    succeed(sandbox.program("python3").args(["-c", &format!("{PRELUDE}{script}")]));
}

#[test]
fn other_programs_unpack_our_archives() {
    let sandbox = Sandbox::new();
    // Noise stays large when it is packed, so its header is written long before its size is known.
    let mut noise = vec![0; 600_000];
    fastrand::Rng::with_seed(7).fill(&mut noise);
    sandbox.varied_tree("p").write("p/noise", noise);
    for (name, unpack) in [
        ("a.tar.gz", "mkdir out; tar -xpzf a.tar.gz -C out"),
        ("a.tar", "mkdir out; tar -xpf a.tar -C out"),
        ("a.zip", "unzip -tq a.zip; unzip -q a.zip -d out"),
    ] {
        let packed = sandbox.call("compress", json!({ "sources": ["p", "p/bin"], "output": name }));
        assert_has(&packed.ok(), &["Packed 8 files"]);
        shell(&sandbox, &format!("rm -rf out; {unpack}"));
        assert_eq!(sandbox.snapshot("out/p"), sandbox.snapshot("p"), "{name}");
        sandbox.call("decompress", json!({ "archive": name, "output": "again" })).ok();
        assert_eq!(sandbox.snapshot("again/p"), sandbox.snapshot("p"), "{name}");
    }
    let check = r#"
archive = zipfile.ZipFile("a.zip")
assert archive.testzip() is None
assert not any(entry.flag_bits & 8 for entry in archive.infolist()), "sizes belong in the headers"
assert archive.read("p/한글/café 日本語.txt") == "é".encode()
assert archive.getinfo("p/bin/run.sh").external_attr >> 16 == 0o100755
assert archive.getinfo("p/empty").date_time[0] > 2020"#;
    python(&sandbox, check);
}

#[test]
fn we_unpack_the_archives_of_other_programs() {
    let sandbox = Sandbox::new();
    sandbox.varied_tree("p");
    shell(&sandbox, "ln p/bin/run.sh p/hard; truncate -s 99K p/holes; echo end >>p/holes");
    let makers = [
        "tar -czf a -C p .",
        "tar --format=pax -cf a -C p .",
        "tar -cf t -C p .; (head -c 9000 t | gzip; tail -c +9001 t | gzip; head -c 99 /dev/zero) >a",
        "tar -Sczf a -C p .",
        "cd p; zip -qry ../a.zip .; mv ../a.zip ../a",
        "cd p; LC_ALL=C zip -qry ../a.zip .; mv ../a.zip ../a",
    ];
    for (index, maker) in makers.into_iter().enumerate() {
        shell(&sandbox, maker);
        let output = format!("out{index}");
        sandbox.call("decompress", json!({ "archive": "a", "output": output })).ok();
        assert_eq!(sandbox.snapshot(&output), sandbox.snapshot("p"), "{maker}");
    }

    shell(&sandbox, "tar --format=v7 -cf a -C p bin empty");
    sandbox.call("decompress", json!({ "archive": "a", "output": "v7" })).ok();
    assert_eq!(sandbox.snapshot("v7/bin"), sandbox.snapshot("p/bin"));

    sandbox.write("in/dir/é.txt", "old");
    let windows = r#"
zip("in/a.zip", ("dir/é.txt", b"new"), ("dir\\" + "X" * 16 + ".txt", b"korean"))
patch("in/a.zip", b"X" * 16, "한글문서파일이름".encode("euc-kr"))"#;
    python(&sandbox, windows);
    assert_has(&sandbox.call("decompress", json!({ "archive": "in/a.zip" })).ok(), &["Replaced 1"]);
    assert_eq!(sandbox.text("in/dir/é.txt"), "new");
    assert_eq!(sandbox.text("in/dir/한글문서파일이름.txt"), "korean");
}

#[test]
fn a_folder_gets_its_mode_even_after_what_it_holds() {
    let sandbox = Sandbox::new();
    sandbox.write("p/private/sealed/key", "").write("p/old/a", "").write("out/old/b", "");
    let pack = "cd p; chmod 700 private old; chmod 750 private/sealed; chmod 755 ../out/old
        find . -depth | tar --no-recursion -cf ../a.tar -T -";
    shell(&sandbox, pack);
    sandbox.call("decompress", json!({ "archive": "a.tar", "output": "out" })).ok();
    let unpacked = sandbox.snapshot("out");
    let modes = ["private", "private/sealed", "old"].map(|name| unpacked[name].as_str());
    assert_eq!(modes, ["folder 700", "folder 750", "folder 755"]);
}

#[test]
fn a_tar_has_the_very_bytes_of_names_and_link_targets() {
    let sandbox = Sandbox::new();
    let make = r#"
import os
os.mkdir("p")
for name in (b"caf\xe9", b"n" * 98, b"\xe9" * 99):
    open(b"p/" + name, "w").close()
os.symlink(b"./" * 60 + b"/caf\xe9", "p/long")
os.symlink(b".//caf\xe9", "p/short")"#;
    python(&sandbox, make);
    sandbox.call("compress", json!({ "sources": ["p"], "output": "a.tar" })).ok();
    sandbox.call("decompress", json!({ "archive": "a.tar", "output": "ours" })).ok();
    shell(&sandbox, "mkdir theirs; tar -xf a.tar -C theirs");
    shell(&sandbox, "diff -r --no-dereference p theirs/p; diff -r --no-dereference p ours/p");
    let refusal = sandbox.call("compress", json!({ "sources": ["p"], "output": "a.zip" })).err();
    assert_has(&refusal, &["not UTF-8", ".tar.gz"]);
}

#[test]
fn compress_leaves_out_what_is_excluded_or_denied_and_itself() {
    let sandbox = Sandbox::new();
    for path in ["a.c", "a.log", ".env", "lib/node_modules/x.js", "lib/gen/y.c", "lib/z.c", "a.tgz"]
    {
        sandbox.write(path, "");
    }
    let excludes = ["*.log", "node_modules", "lib/gen"];
    for (source, listed) in [(".", "a.c\nlib/\nlib/z.c\n"), ("lib", "lib/\nlib/z.c\n")] {
        let arguments = json!({ "sources": [source], "output": "a.tgz", "excludes": excludes });
        let packed = sandbox.call("compress", arguments).ok();
        assert_eq!(packed.contains("1 denied"), source == ".", "{packed}");
        assert_eq!(shell(&sandbox, "tar -tf a.tgz"), listed);
    }
    sandbox.call("compress", json!({ "sources": [".env"], "output": "b.zip" })).err();
    let unknown = sandbox.call("compress", json!({ "sources": ["a.c"], "output": "b.rar" })).err();
    assert_has(&unknown, &[".tar.gz"]);
}

#[test]
fn times_are_stored_and_restored_to_the_second_in_any_zone() {
    let sandbox = Sandbox::new();
    sandbox.write("p/a", "a");
    shell(&sandbox, "touch -d @1000000001 p/a; touch -d @86401 p");
    for (name, unpack) in [("a.zip", "unzip -q a.zip -d out"), ("a.tgz", "tar -xf a.tgz -C out")] {
        sandbox.call("compress", json!({ "sources": ["p"], "output": name })).ok();
        let script = format!("rm -rf out; mkdir out; TZ=KST-9 {unpack}; stat -c %Y out/p/a out/p");
        assert_eq!(shell(&sandbox, &script), "1000000001\n86401\n", "{name}");
        sandbox.call("decompress", json!({ "archive": name, "output": "out/ours" })).ok();
        assert_eq!(shell(&sandbox, "stat -c %Y out/ours/p/a out/ours/p"), "1000000001\n86401\n");
    }
}

#[test]
fn an_entry_that_policy_refuses_is_skipped_and_named() {
    let sandbox = Sandbox::new();
    let script = r#"
entries = [("p/a.c", b"a"), ("p/.husky/pre-commit", b"new"), ("p/.env", b"new"),
    ("p/link", "->", ".env"), ("p/.git/config", b"new"), ("p/z.c", b"z")]
zip("a.zip", *entries)
tar("a.tgz", *entries, ("p/hard", "=>", "p/.husky/pre-commit"))"#;
    python(&sandbox, script);
    for (archive, output) in [("a.zip", "zip"), ("a.tgz", "tar")] {
        let path = |name: &str| format!("{output}/p/{name}");
        let kept = [".husky/pre-commit", ".env", "link"];
        kept.iter().for_each(|name| _ = sandbox.write(&path(name), "old"));
        let answer =
            sandbox.call("decompress", json!({ "archive": archive, "output": output })).ok();
        let names = [".husky/pre-commit", ".env", "link", ".git/config"].map(path).join(", ");
        assert_has(&answer, &["Unpacked 2 files (2 bytes)", "Skipped", &names, "fs.protect"]);
        assert_eq!(["a.c", "z.c"].map(|name| sandbox.text(&path(name))), ["a", "z"]);
        assert_eq!(kept.map(|name| sandbox.text(&path(name))), ["old"; 3]);
        assert!(!sandbox.exists(&path(".git")) && !sandbox.exists(&path("hard")));
    }
}

#[test]
fn a_bad_archive_is_refused_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    sandbox.registry("[tools.decompress]\nsettings = { max_mb = 1, max_entries = 50 }\n");
    sandbox.write("beside/keep", "").write("out/keep", "").symlink("../beside", "out/old-link");
    sandbox.write("text", "not an archive");
    let script = r#"
import os
first = ("first.txt", b"fine")
for make in (tar, zip):
    kind = make.__name__
    make(f"climb.{kind}", first, ("a/../../beside/x", b""))
    make(f"backslash.{kind}", first, ("..\\x", b""))
    make(f"absolute.{kind}", first, (os.path.abspath("beside/x"), b""))
    make(f"link.{kind}", first, ("l", "->", "../beside"))
    make(f"chain.{kind}", first, ("m", "->", "here/../beside"), ("here", "->", "."))
    make(f"old-link.{kind}", first, ("old-link/x", b""))
    make(f"protected.{kind}", (".git/hooks/pre-commit", b""))
    make(f"far-link.{kind}", first, ("l", "->", "../../home"))
    make(f"deep.{kind}", first, ("d/" * 900 + "f", b""))
    make(f"large.{kind}", first, ("a", bytes(600_000)), ("b", bytes(600_000)))
    make(f"many.{kind}", *((str(index), b"") for index in range(51)))
    make(f"cut.{kind}", first, ("a", os.urandom(9000)))
    os.truncate(f"cut.{kind}", 5000)
tar("hard.tar", first, ("h", "=>", "../beside/keep"))
with tarfile.open("sparse.tar", "w") as archive:
    info = tarfile.TarInfo("GNUSparseFile.1/a")
    info.pax_headers = {"GNU.sparse.major": "1", "GNU.sparse.name": "a"}
    archive.addfile(info)
zip("lying.zip", first, ("a", bytes(5_000_000)))
patch("lying.zip", (5_000_000).to_bytes(4, "little"), (5).to_bytes(4, "little"))
tar("checksum.tar", first)
patch("checksum.tar", open("checksum.tar", "rb").read()[-8:], bytes(8))"#;
    python(&sandbox, script);
    let both = [
        ("climb", "outside"),
        ("backslash", "outside"),
        ("absolute", "outside"),
        ("link", "outside"),
        ("chain", "outside"),
        ("old-link", "outside"),
        ("protected", "fs.protect"),
        ("far-link", "outside"),
        ("deep", "limit of 256 levels"),
        ("large", "max_mb"),
        ("many", "max_entries"),
        ("cut", "cannot unpack cut"),
    ];
    let both = both
        .iter()
        .flat_map(|(name, cause)| ["tar", "zip"].map(|it| (format!("{name}.{it}"), *cause)));
    let single = [
        ("hard.tar", "outside"),
        ("sparse.tar", "a sparse file"),
        ("lying.zip", "entry \"a\""),
        ("checksum.tar", "matching checksum"),
        ("text", "no zip"),
    ];
    let before = sandbox.snapshot("");
    let mut client = sandbox.serve(&["--profile", "full"]);
    for (archive, cause) in both.chain(single.map(|(name, cause)| (name.to_owned(), cause))) {
        let refusal =
            client.call("decompress", json!({ "archive": archive, "output": "out" })).err();
        assert_has(&refusal, &[cause]);
        assert_eq!(sandbox.snapshot(""), before, "{archive}");
    }
}
