//! `ssh_key`, against `ssh-keygen`, `puttygen` and `openssl`.

use std::os::unix::fs::MetadataExt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::harness::{Answer, Client, Sandbox, assert_has, succeed};

/// Makes `key`. Programs disagree on the zeros before an ECDSA scalar, so P-384 gets one whose top bit
/// is set, and P-521 one that is shorter than its field.
fn new_awkward_key(sandbox: &Sandbox, kind: &str) {
    let scalar = || {
        let script = "cp key pem; ssh-keygen -q -p -m PEM -N '' -f pem >/dev/null; openssl ec -in pem -text -noout | sed -n 3p";
        shell(sandbox, script).trim().to_owned()
    };
    loop {
        shell(sandbox, "rm -f key key.pub");
        sandbox.new_key("key", kind, "");
        match kind {
            "ecdsa -b 384" if scalar().trim_start_matches("00:") < "80" => {}
            "ecdsa -b 521" if scalar().as_str() >= "00:80" => {}
            _ => return,
        }
    }
}

fn convert(client: &mut Client, input: (&str, &str), output: (&str, &str), format: &str) -> Answer {
    let arguments = json!({
        "input_path": input.0, "input_passphrase": input.1, "output_path": output.0, "output_passphrase": output.1,
        "output_format": format, "overwrite": true,
    });
    client.call("ssh_key", arguments)
}

fn shell(sandbox: &Sandbox, script: &str) -> String {
    succeed(sandbox.program("sh").args(["-ec", script]))
}

/// Signs with the private half in `file`, and checks the signature against the original public key.
fn assert_is_the_key(sandbox: &Sandbox, file: &str) {
    shell(
        sandbox,
        &format!(
            "echo \"me $(cat key.pub)\" >signers; ssh-keygen -q -Y sign -n t -f {file} <key.pub >sig; \
             ssh-keygen -q -Y verify -n t -f signers -I me -s sig <key.pub"
        ),
    );
}

#[test]
fn other_programs_read_what_it_writes() {
    for kind in ["ed25519", "ecdsa -b 256", "ecdsa -b 521", "rsa -b 2048"] {
        let sandbox = Sandbox::new();
        let mut client = sandbox.serve(&["--profile", "full"]);
        new_awkward_key(&sandbox, kind);
        let fingerprint = shell(&sandbox, "ssh-keygen -lf key | cut -d' ' -f2");
        for format in ["openssh", "pem", "pkcs8", "ppk"] {
            // Encryption is slow by design, and does not depend on the kind of key.
            for passphrase in
                ["", "pass wörd"].into_iter().take(if kind == "ecdsa -b 256" { 2 } else { 1 })
            {
                let answer = convert(&mut client, ("key", ""), ("out", passphrase), format);
                if (kind, format) == ("ed25519", "pem") {
                    assert_has(&answer.err(), &["no pem form"]);
                    continue;
                }
                assert!(answer.ok().ends_with(fingerprint.trim()));
                assert_eq!(sandbox.path("out").metadata().unwrap().mode() & 0o777, 0o600);
                sandbox.write("phrase", passphrase);
                if format != "pkcs8" {
                    shell(
                        &sandbox,
                        "puttygen out --old-passphrase phrase -P --new-passphrase /dev/null -O private-openssh-new -o putty",
                    );
                    assert_is_the_key(&sandbox, "putty");
                }
                if (kind, format) == ("ed25519", "pkcs8") {
                    // ssh-keygen reads this form only since 9.6.
                    let public = shell(
                        &sandbox,
                        "openssl pkey -in out -pubout -outform DER | tail -c 32 | base64",
                    );
                    assert_eq!(
                        public,
                        shell(&sandbox, "cut -d' ' -f2 key.pub | base64 -d | tail -c 32 | base64")
                    );
                } else if format != "ppk" {
                    shell(
                        &sandbox,
                        &format!("cp out plain; ssh-keygen -q -p -P '{passphrase}' -N '' -f plain"),
                    );
                    assert_is_the_key(&sandbox, "plain");
                }
            }
        }
    }
}

#[test]
fn it_reads_what_other_programs_write() {
    let putty = "puttygen key -P --new-passphrase phrase";
    let forms = [
        "cp key in; ssh-keygen -q -p -a 2 -N secret -f in".to_owned(),
        "cp key in; ssh-keygen -q -p -a 1 -Z aes256-gcm@openssh.com -N secret -f in".to_owned(),
        "cp key in; ssh-keygen -q -p -m PEM -N secret -f in".to_owned(),
        "cp key in; ssh-keygen -q -p -m PKCS8 -N secret -f in".to_owned(),
        format!("{putty} --ppk-param passes=2 -o in"),
        format!("{putty} --ppk-param version=2 -o in"),
        format!("{putty} -O private-openssh -o in"),
    ];
    for kind in ["ed25519", "ecdsa -b 384", "rsa -b 2048"] {
        let sandbox = Sandbox::new();
        let mut client = sandbox.write("phrase", "secret").serve(&["--profile", "full"]);
        new_awkward_key(&sandbox, kind);
        for form in &forms {
            shell(&sandbox, &format!("rm -f in; {form}"));
            assert_has(
                &convert(&mut client, ("in", ""), ("out", ""), "openssh").err(),
                &["give `input_passphrase`"],
            );
            assert_has(
                &convert(&mut client, ("in", "wrong"), ("out", ""), "openssh").err(),
                &["passphrase is wrong"],
            );
            convert(&mut client, ("in", "secret"), ("out", ""), "openssh").ok();
            assert_is_the_key(&sandbox, "out");
        }
    }
}

#[test]
fn never_shows_a_key_and_refuses_what_is_not_one() {
    let sandbox = Sandbox::new();
    let key = String::from_utf8(sandbox.new_key("key", "ed25519", "")).unwrap();
    sandbox
        .write("windows", format!("\u{FEFF}{}", key.replace('\n', " \r\n")))
        .write("cut", &key[..200])
        .write("text", "hello");
    let mut client = sandbox.write(".ssh/id", &key).serve(&["--profile", "full"]);
    convert(&mut client, ("windows", "unneeded"), ("out", ""), "ppk").ok();
    assert_has(&sandbox.text("out"), &["Comment: a comment\n"]);
    sandbox.write("blanks", sandbox.text("out").replace('\n', " \n"));
    convert(&mut client, ("blanks", ""), ("again", ""), "openssh").ok();
    for (input, expected) in [
        ("cut", "cut short"),
        ("text", "not a private key"),
        ("key.pub", "a public key"),
        (".ssh/id", "Refused"),
    ] {
        assert_has(&convert(&mut client, (input, ""), ("other", ""), "ppk").err(), &[expected]);
    }
    let arguments = |path, dry_run| json!({ "input_path": "key", "output_path": path, "output_format": "openssh", "dry_run": dry_run });
    assert_has(&client.call("ssh_key", arguments("out", false)).err(), &["overwrite"]);
    assert_has(&client.call("ssh_key", arguments(".git/key", true)).err(), &["Refused"]);
    let preview = client.call("ssh_key", arguments("other", true)).ok();
    assert!(
        preview.contains("Would write") && !preview.contains("PRIVATE") && !sandbox.exists("other"),
        "{preview}"
    );
}

/// Copies a key file with the one occurrence of `old` in its data replaced.
fn patch(sandbox: &Sandbox, from: &str, to: &str, old: &[u8], new: &[u8]) {
    let text = sandbox.text(from);
    let lines: Vec<_> = text.lines().collect();
    let [first, body @ .., last] = &lines[..] else { panic!("{from} has no armor") };
    let mut data = BASE64_STANDARD.decode(body.concat()).unwrap();
    let at = data.windows(old.len()).position(|found| found == old).unwrap();
    data[at..at + old.len()].copy_from_slice(new);
    sandbox.write(to, format!("{first}\n{}\n{last}\n", BASE64_STANDARD.encode(data)));
}

#[test]
fn a_key_that_costs_too_much_to_open_is_refused_at_once() {
    let (sandbox, sshd) = Sandbox::with_sshd("");
    sandbox.new_key("bcrypt", "ed25519", "secret");
    shell(
        &sandbox,
        "openssl genpkey -algorithm ed25519 -out key; \
         openssl pkcs8 -topk8 -in key -passout pass:secret -scrypt -scrypt_N 128 -scrypt_r 128 -scrypt_p 1 -out scrypt",
    );
    // The rounds stand before the count of keys and the length of the public one.
    patch(
        &sandbox,
        "bcrypt",
        "slow",
        b"\0\0\0\x01\0\0\0\x01\0\0\0\x33",
        b"\0\x10\0\0\0\0\0\x01\0\0\0\x33",
    );
    patch(
        &sandbox,
        "scrypt",
        "huge",
        b"\x02\x02\0\x80\x02\x02\0\x80",
        b"\x02\x02\x40\0\x02\x02\x7f\xff",
    );
    patch(
        &sandbox,
        "scrypt",
        "zero",
        b"\x02\x02\0\x80\x02\x02\0\x80\x02\x01\x01",
        b"\x02\x01\0\x02\x02\0\x80\x02\x02\0\x80",
    );
    let mut client = sandbox.serve(&["--profile", "full"]);
    for (key, expected) in
        [("slow", "too many rounds"), ("huge", "over 256 MiB"), ("zero", "damaged")]
    {
        let log_in = sshd.with(json!({ "key_file": key, "passphrase": "secret" }));
        assert_has(&client.call("ssh", log_in).err(), &[expected]);
        assert_has(&convert(&mut client, (key, "secret"), ("out", ""), "ppk").err(), &[expected]);
    }
    convert(&mut client, ("scrypt", "secret"), ("out", ""), "ppk").ok();
}
