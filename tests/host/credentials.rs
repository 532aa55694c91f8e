//! Which files the default registry keeps back as credentials.

use serde_json::json;

use crate::harness::{Sandbox, assert_has};

/// Each of these holds the word `hunter2`.
const SECRET: &[(&str, &str)] = &[
    (".npmrc", "registry=https://npm.test/\n//npm.test/:_authToken=hunter2\n"),
    ("a/.npmrc", "; old\n#_auth = \"hunter2==\"\n"),
    (".yarnrc.yml", "npmAuthToken: hunter2\n"),
    (".netrc", "machine a.test\n  login me\n  password hunter2\n"),
    (".pypirc", "[pypi]\nusername = __token__\npassword = hunter2\n"),
    ("pip.conf", "[global]\nindex-url = https://me:hunter2@pypi.test/simple\n"),
    (".git-credentials", "https://me:hunter2@git.test\n"),
    (".git/config", "[http]\n\textraheader = AUTHORIZATION: basic hunter2\n"),
    (".pgpass", "db.test:5432:*:me:hunter2\n"),
    ("id_rsa", "hunter2 is all that it holds\n"),
    (".aws/credentials", "[default]\naws_access_key_id = A\naws_secret_access_key = hunter2\n"),
    (".cargo/credentials.toml", "[registry]\ntoken = \"hunter2\"\n"),
    (".kube/config", "users:\n- name: me\n  user:\n    client-key-data: hunter2\n"),
    (".docker/config.json", r#"{"auths":{"r.test":{"auth":"hunter2"}}}"#),
    (".m2/settings.xml", "<server><id>a</id><password>hunter2</password></server>\n"),
    ("NuGet.Config", "<add key=\"ClearTextPassword\" value=\"hunter2\" />\n"),
    ("prod.env", "PORT=80\nexport DB_PASSWORD='hunter2'\n"),
    ("db.env", "DATABASE_URL=postgres://app:hunter2@db/app\n"),
    ("pay.env", "STRIPE=live_hunter2a8Kq0zXw7LmN4vBc\n"),
    ("config/master.key", "hunter2\n"),
    ("terraform.tfvars", "region = \"eu\"\ndb_password = \"hunter2\"\n"),
    ("tests/prod.env", "SECRET_KEY_BASE=hunter2\n"),
];

const ORDINARY: &[(&str, &str)] = &[
    (".npmrc", "registry=https://npm.test:4873/@scope/\nalways-auth=true\nauth-type=legacy\n"),
    ("a/.npmrc", "# Put your token: in the variable.\n//npm.test/:_authToken=${NPM_TOKEN}\n"),
    (".netrc", "# Each password goes here.\n"),
    (".pypirc", "[distutils]\nindex-servers = pypi\n[pypi]\nusername = __token__\n"),
    (
        ".git/config",
        "[remote \"origin\"]\n\turl = ssh://git@git.test/a/b.git\n[credential]\n\thelper = store\n",
    ),
    (".aws/config", "[default]\nregion = eu-west-1\n"),
    (".docker/config.json", "{\n  \"auths\": {},\n  \"credsStore\": \"desktop\"\n}\n"),
    ("NuGet.Config", "<add key=\"nuget.org\" value=\"https://api.nuget.test/v3/index.json\" />\n"),
    ("gradle.properties", "org.gradle.jvmargs=-Xmx2g -Dfile.encoding=UTF-8\n"),
    ("versions.env", "NODE=22\nTOKEN_TTL=60\nAPI_KEY=\nGIT_SHA=0123456789abcdef0123456789abcdef\n"),
    ("locales/en/auth.json", r#"{"password": "Password"}"#),
    ("docs/keys.md", "A key starts with\n-----BEGIN OPENSSH PRIVATE KEY-----\n"),
    ("src/credentials.rs", "let password = \"typed\";\n"),
    (".env.sample", "KEY=changeme\n"),
    (".env.template", "KEY=\n"),
    (".env.local.example", "KEY=\n"),
    (".env.dist", "KEY=\n"),
    ("example.env", "KEY=changeme\n"),
];

#[test]
fn a_credential_file_with_a_secret_is_refused_however_it_was_saved() {
    let sandbox = Sandbox::warm();
    let mut client = sandbox.serve(&[]);
    for (path, text) in SECRET {
        let wide = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes();
        for bytes in [text.as_bytes().to_vec(), text.replace('\n', "\r").into_bytes(), marked, wide]
        {
            sandbox.write(path, bytes);
            let refusal = client.call("read", json!({ "file_path": path })).err();
            assert_has(&refusal, &["Refused", "fs.deny_secrets"]);
        }
    }
}

#[test]
fn one_without_a_secret_and_a_template_are_ordinary_files() {
    let sandbox = Sandbox::warm();
    let mut client = sandbox.serve(&[]);
    for (path, text) in ORDINARY {
        sandbox.write(path, text);
        let shown = client.call("read", json!({ "file_path": path })).ok();
        assert_has(&shown, &[text.lines().next().unwrap()]);
    }
    for path in [".env.sample", ".npmrc", "versions.env"] {
        client.call("write", json!({ "file_path": path, "content": "A=1\n" })).ok();
    }
}

#[test]
fn a_private_key_is_refused_under_any_name_but_among_a_projects_tests() {
    let sandbox = Sandbox::new();
    let read = |path: &str| sandbox.call("read", json!({ "file_path": path }));
    for path in ["id_rsa", "deploy", "certs/server.pem"] {
        sandbox.new_key(path, "ecdsa", "");
        assert_has(&read(path).err(), &["Refused", "fs.deny_secrets"]);
        read(&format!("{path}.pub")).ok();
    }
    sandbox.new_key("tests/fixtures/id_rsa", "ed25519", "");
    read("tests/fixtures/id_rsa").ok();
    // An Ed25519 key has no PEM form.
    sandbox.new_key("id_ecdsa", "ecdsa", "");
    for format in ["pem", "ppk"] {
        let convert =
            json!({ "input_path": "id_ecdsa", "output_path": format, "output_format": format });
        sandbox.call("ssh_key", convert).ok();
        read(format).err();
    }
}

#[test]
fn no_tool_shows_a_secret_by_another_way() {
    let sandbox = Sandbox::new();
    for (path, text) in SECRET {
        sandbox.write(path, text);
    }
    sandbox.write("plain", "text\n").symlink(".netrc", "link");
    let calls = [
        ("grep", json!({ "pattern": "hunter.", "include_ignored": true })),
        ("read", json!({ "file_path": "link" })),
        ("diff", json!({ "file_a": "plain", "file_b": ".netrc" })),
        ("copy", json!({ "source": ".netrc", "destination": "copied" })),
        ("rename", json!({ "old_path": ".netrc", "new_path": "moved" })),
        ("rename", json!({ "old_path": ".kube", "new_path": "kube" })),
        ("compress", json!({ "sources": ["a", "plain"], "output": "all.tar" })),
        ("write", json!({ "file_path": ".pgpass", "content": "", "dry_run": true })),
        ("delete", json!({ "file_path": ".pypirc", "dry_run": true })),
        ("delete", json!({ "file_path": ".pypirc" })),
        ("undo", json!({ "dry_run": true })),
        ("undo", json!({})),
    ];
    for (tool, arguments) in calls {
        let text = sandbox.call(tool, arguments).text;
        assert!(!text.contains("hunter2") && !text.contains("did not run"), "{tool}: {text}");
    }
    assert!(["copied", "moved", "kube"].iter().all(|path| !sandbox.exists(path)));
    let archive = std::fs::read(sandbox.path("all.tar")).unwrap_or_default();
    assert!(!String::from_utf8_lossy(&archive).contains("hunter2"));
    sandbox.call("rename", json!({ "old_path": "a", "new_path": "b" })).ok();
}

#[test]
fn the_user_can_open_one_credential_file() {
    let sandbox = Sandbox::new();
    let read = |path: &str| sandbox.call("read", json!({ "file_path": path }));
    for path in [".npmrc", "a/.npmrc", "b/.npmrc", "../home/.npmrc"] {
        sandbox.write(path, "_authToken=hunter2");
    }
    for path in [".npmrc", "../home/.npmrc"] {
        super::advice::mended(|| read(path));
    }
    sandbox.run(&["allow", "read", "a/.npmrc"]).ok();
    sandbox.run(&["allow", "read", "b"]).ok();
    read("a/.npmrc").ok();
    read("b/.npmrc").err();
}
