//! gzip, bzip2, xz and zstd: round a tar, alone, and inside a zip.

use serde_json::json;

use super::{python, shell};
use crate::harness::{Sandbox, assert_has};

const CODECS: [(&str, &str); 4] = [("gzip", "gz"), ("bzip2", "bz2"), ("xz", "xz"), ("zstd", "zst")];

#[test]
fn a_tar_is_unpacked_from_one_stream_or_several() {
    let sandbox = Sandbox::new();
    sandbox.varied_tree("p");
    shell(&sandbox, "tar -cf t -C p .");
    let mut makers = vec!["pzstd -q <t".to_owned(), "xz --x86 --lzma2 -C sha256 <t".to_owned()];
    for (program, _) in CODECS {
        makers.push(format!("{program} <t"));
        makers.push(format!(
            "head -c 5000 t | {program}; tail -c +5001 t | {program}; head -c 99 /dev/zero"
        ));
        makers.push(format!("tar -c -C p bin | {program}; {program} <t; echo signature"));
    }
    let mut client = sandbox.serve(&["--profile", "full"]);
    for (index, maker) in makers.iter().enumerate() {
        shell(&sandbox, &format!("({maker}) >a"));
        let output = format!("out{index}");
        client.call("decompress", json!({ "archive": "a", "output": output })).ok();
        assert_eq!(sandbox.snapshot(&output), sandbox.snapshot("p"), "{maker}");
    }
}

#[test]
fn a_lone_file_is_unpacked_beside_its_archive() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve(&["--profile", "full"]);
    for (program, extension) in CODECS {
        let make = format!(
            "mkdir {program}; cd {program}; (echo one | {program}; echo two | {program}) >a.log.{extension}
            chmod 600 a.log.{extension}; cp a.log.{extension} blob; {program} </dev/null >empty.{extension}"
        );
        shell(&sandbox, &make);
        for (archive, file, text) in [
            (format!("a.log.{extension}"), "a.log", "one\ntwo\n"),
            ("blob".to_owned(), "blob.out", "one\ntwo\n"),
            (format!("empty.{extension}"), "empty", ""),
        ] {
            let archive = format!("{program}/{archive}");
            let answer = client.call("decompress", json!({ "archive": archive })).ok();
            assert_has(&answer, &[&format!("{program}/{file}")]);
            assert_eq!(sandbox.text(&format!("{program}/{file}")), text);
            assert!(sandbox.exists(&archive));
        }
        assert_eq!(shell(&sandbox, &format!("stat -c %a {program}/a.log")), "600\n");
    }
}

#[test]
fn a_damaged_or_oversized_stream_leaves_nothing() {
    let sandbox = Sandbox::new();
    sandbox.registry("[tools.decompress]\nsettings = { max_mb = 1 }\n");
    let mut noise = vec![0; 9000];
    fastrand::Rng::with_seed(7).fill(&mut noise);
    sandbox.write("noise", noise);
    let mut client = sandbox.serve(&["--profile", "full"]);
    for (program, _) in CODECS {
        let make = format!(
            "{program} <noise >sound; head -c -3 sound >cut; (cat sound; echo more) >trailing
            (head -c 4000 sound; printf 1234; tail -c +4005 sound) >changed
            head -c 2000000 /dev/zero | {program} >large"
        );
        shell(&sandbox, &make);
        let before = sandbox.snapshot("");
        for (archive, cause) in [
            ("cut", "cannot unpack"),
            ("changed", "cannot unpack"),
            ("trailing", "other bytes follow"),
            ("large", "max_mb"),
        ] {
            assert_has(&client.call("decompress", json!({ "archive": archive })).err(), &[cause]);
            assert_eq!(sandbox.snapshot(""), before, "{program} {archive}");
        }
    }
}

#[test]
fn a_zip_may_use_each_method() {
    let sandbox = Sandbox::new();
    // Python writes the first two. For the others, a stored entry is given another method and size.
    let script = r#"
import struct, subprocess, zlib
text = b"some text\n" * 1000
for name, method in ("bzip2", zipfile.ZIP_BZIP2), ("lzma", zipfile.ZIP_LZMA):
    with zipfile.ZipFile(f"{name}.zip", "w", method) as archive:
        archive.writestr("empty", b"")
        archive.writestr("a", text)
for name, method in ("zstd", 93), ("xz", 95):
    packed = subprocess.run([name], input=text, capture_output=True, check=True).stdout
    with zipfile.ZipFile(f"{name}.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo("a"), packed)
    fields = lambda method, data: struct.pack("<HHHIII", method, 0, 33, zlib.crc32(data), len(packed), len(data))
    patch(f"{name}.zip", fields(0, packed), fields(method, text))
open("damaged.zip", "wb").write(open("lzma.zip", "rb").read())
patch("damaged.zip", struct.pack("<I", zlib.crc32(text)), b"1234")"#;
    python(&sandbox, script);
    shell(&sandbox, "echo a >a; zip -q -P secret locked.zip a");
    let mut client = sandbox.serve(&["--profile", "full"]);
    let mut unpack = |name| {
        client.call("decompress", json!({ "archive": format!("{name}.zip"), "output": name }))
    };
    for name in ["bzip2", "lzma", "zstd", "xz"] {
        unpack(name).ok();
        assert_eq!(sandbox.text(&format!("{name}/a")), "some text\n".repeat(1000));
    }
    assert_has(&unpack("damaged").err(), &["checksum"]);
    assert_has(&unpack("locked").err(), &["password"]);
}
