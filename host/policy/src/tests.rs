//! Tests that span the crate's modules, on the real built-in registry.

mod foreign_key;
mod upgrades;

use std::path::Path;
use std::sync::Arc;

use crate::keys::{self, Key, KeySet};
use crate::{BuiltInRegistry, Document, FsRules, Grant, Places, Registry, Role, ToolId};

const BUILT_IN: &str = include_str!("../../../registry.toml");

fn key_set(more: &'static [&'static Key]) -> KeySet {
    KeySet::new([keys::FS, keys::SQLITE, keys::NATIVE, keys::PROCESS, keys::NET, more])
}

/// The built-in registry with `added` tables, under a user's file and a ceiling.
fn registry(keys: &KeySet, added: &str, user: &str, ceiling: &str) -> Registry {
    let parse =
        |name, text: &str, role| Document::parse(name, text.as_bytes(), role, keys).unwrap();
    Registry {
        built_in: BuiltInRegistry::parse(&format!("{BUILT_IN}\n{added}"), keys).unwrap().into(),
        user: parse("user.toml", user, Role::Registry),
        user_file: "user.toml".into(),
        ceilings: vec![parse("ceiling.toml", ceiling, Role::Ceiling)],
    }
}

fn grant(registry: &Registry, profile: &str, name: &str) -> Grant {
    registry.grant(&registry.profile(Some(profile)).unwrap(), ToolId { name, custom_plugin: None })
}

fn rules(grant: Grant) -> Arc<FsRules> {
    let places = Places { workspace: "/work".into(), ..Places::default() };
    FsRules::new(grant.into(), places.into(), Path::to_owned).into()
}

#[test]
fn a_built_in_registry_that_lacks_a_limit_does_not_parse() {
    for (line, key) in
        [(" staged_mb = 4096,", "limits.staged_mb"), ("max_days = 14", "history.max_days")]
    {
        let error = BuiltInRegistry::parse(&BUILT_IN.replace(line, ""), &key_set(&[])).unwrap_err();
        assert_eq!(error.message, format!("it must set `{key}`"));
    }
}

#[test]
fn what_a_profile_gives_back_comes_with_what_it_always_had() {
    let user = "[profiles.mine]\nextends = 'readonly'\n[profiles.mine.tools]\n\
                git.process.allow = ['git']\nssh.net.ssh = ['a.test']\n\
                [tools.bash]\nprocess.confine = 'off'";
    let registry = registry(&key_set(&[]), "", user, "");
    let git = crate::ProcessRules(rules(grant(&registry, "mine", "git")));
    assert!(git.inherits("PATH") && git.grant().has_network() && !git.grant().writes_files());
    assert_eq!(git.sockets(|_| Some("/agent".into()), Path::to_owned), [Path::new("/agent")]);
    let ssh = grant(&registry, "mine", "ssh");
    assert!(ssh.reaches_network() && !ssh.gives(&crate::net::IDENTITIES));
    let bash = crate::ProcessRules(rules(grant(&registry, "coding-offline", "bash")));
    assert!(bash.confine() == crate::Confine::Off && bash.grant().is_open_world());
    assert!(grant(&registry, "readonly", "bash").only_reads());
}

#[test]
fn each_type_tells_a_narrower_value_from_a_wider_one() {
    let keys = key_set(&[]);
    let with = |line| {
        rules(grant(&registry(&keys, "", &format!("[tools.read]\n{line}"), ""), "core", "read"))
    };
    for (wide, narrow) in [
        ("net.http = ['a.test', 'b.test']", "net.http = ['b.test']"),
        ("net.ssh_identities = ['*']", "net.ssh_identities = ['agent']"),
        ("net.host_keys = 'tofu'", "net.host_keys = 'strict'"),
        ("net.fake_ip = 'allow'", ""),
        ("sqlite = { '*' = 'read-write' }", "sqlite = { '*' = 'read-write', a = 'read' }"),
        ("native = ['syntax']", "native = []"),
        ("fs.no_undo = true", "fs.no_undo = false"),
        ("fs.mount = ['/a']", ""),
        ("fs.deny = ['!.env']", ""),
        ("process.allow = ['git']", "process.allow = ['git status']"),
    ] {
        assert!(with(wide).covers(&with(narrow)) && !with(narrow).covers(&with(wide)), "{wide}");
    }
    assert!(with("limits.memory_mb = 1").covers(&with("settings = { a = 1 }")));
}
