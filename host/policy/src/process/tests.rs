use std::path::{Path, PathBuf};

use super::{Confine, ProcessRules};
use crate::keys::{self, KeySet};
use crate::{BuiltInRegistry, Document, FsRules, Places, Registry, Role, ToolId};

fn parse(table: &str, role: Role) -> Result<Document, String> {
    let profile = if role == Role::Registry { "[profiles.p]\nallow = []" } else { "" };
    let text = format!("version = 1\n[tools.run]\n{table}\n{profile}\n");
    let keys = KeySet::new([keys::FS, keys::PROCESS]);
    Document::parse("test.toml", text.as_bytes(), role, &keys).map_err(|error| error.to_string())
}

fn rules(own: &str, ceiling: &str) -> ProcessRules {
    let registry = Registry {
        built_in: BuiltInRegistry::bare().into(),
        user: parse(own, Role::Registry).unwrap(),
        user_file: "test.toml".into(),
        ceilings: vec![parse(ceiling, Role::Ceiling).unwrap()],
    };
    let profile = registry.profile(Some("p")).unwrap();
    let grant = registry.grant(&profile, ToolId { name: "run", custom_plugin: None });
    let places = Places { workspace: "/work".into(), ..Places::default() };
    ProcessRules(FsRules::new(grant.into(), places.into(), Path::to_owned).into())
}

fn runs(rules: &ProcessRules, command: &str) -> bool {
    let words: Vec<String> = command.split(' ').map(str::to_owned).collect();
    let (program, arguments) = (words[0].as_str(), &words[1..]);
    rules.judge_allowed(program, arguments, |named| named == program).is_ok()
        && rules.judge_denied(&[program], arguments).is_ok()
}

#[test]
fn allow_matches_leading_arguments_and_a_ceiling_binds_it() {
    let own = r#"process.allow = ["git status", "make", "cc"]"#;
    let rules = rules(own, r#"process.allow = ["git", "make test"]"#);
    assert!(runs(&rules, "git status -s") && runs(&rules, "make test"));
    for command in ["git", "git -c x=y status", "git statuses", "make", "cc", "ls"] {
        assert!(!runs(&rules, command), "{command}");
    }
}

#[test]
fn deny_finds_its_words_in_order_and_only_its_own_layer_lifts_it() {
    let own = r#"process = { allow = ["*"], deny = ["git push --force", "rm", "!rm", "!curl"] }"#;
    let rules = rules(own, r#"process.deny = ["curl"]"#);
    for command in ["git -C . push origin --force", "/bin/git push --force=yes", "curl x"] {
        assert!(!runs(&rules, command), "{command}");
    }
    for command in ["git push", "git push --force-with-lease", "git --force push", "rm x"] {
        assert!(runs(&rules, command), "{command}");
    }
}

#[test]
fn what_is_absent_gives_nothing_even_if_a_ceiling_would_allow_it() {
    let ceiling =
        r#"process = { env = ["*"], network = "any", sockets = ["/run"], confine = "off" }"#;
    let rules = rules("", ceiling);
    assert!(!rules.inherits("HOME") && !rules.grant().has_network());
    assert_eq!(rules.sockets(|_| None, Path::to_owned), [] as [PathBuf; 0]);
    assert_eq!(rules.confine(), Confine::IfAvailable);
}

#[test]
fn a_ceiling_binds_variables_network_sockets_and_confinement() {
    let own = r#"process = { env = ["A_*", "B"], network = "any", sockets = ["$S", "/run/b"], confine = "off" }"#;
    assert_eq!(rules(own, "").confine(), Confine::Off);
    let bound = rules(own, r#"process = { env = ["A_1"], network = "none", sockets = ["/tmp"] }"#);
    assert!(bound.inherits("A_1") && !bound.inherits("A_2") && !bound.inherits("B"));
    assert!(!bound.grant().has_network());
    assert_eq!(
        bound.sockets(|_| Some("/tmp/agent".into()), Path::to_owned),
        [Path::new("/tmp/agent")]
    );
    assert_eq!(bound.confine(), Confine::IfAvailable);
    assert_eq!(rules(own, r#"process.confine = "required""#).confine(), Confine::Required);
}

#[test]
fn any_narrowing_breaks_containment() {
    let own = r#"fs.write = ["${workspace}"]
        process = { allow = ["*"], env = ["A*"], network = "any", sockets = ["/s"] }"#;
    let wide = rules(own, "");
    assert!(rules(own, "limits.timeout_sec = 5").contains(&wide));
    for ceiling in [
        r#"fs.write = ["${workspace}/out"]"#,
        r#"fs.deny = ["secret"]"#,
        r#"process.allow = ["git"]"#,
        r#"process.deny = ["rm"]"#,
        r#"process.env = ["AB*"]"#,
        r#"process.network = "none""#,
        r#"process.sockets = []"#,
        r#"process.confine = "required""#,
    ] {
        let narrow = rules(own, ceiling);
        assert!(wide.contains(&narrow) && !narrow.contains(&wide), "{ceiling}");
    }
}

#[test]
fn entries_that_could_never_match_do_not_parse() {
    for (table, fault) in [
        (r#"process.allow = ["git *"]"#, "no wildcards"),
        (r#"process.allow = ["./build.sh"]"#, "${workspace}"),
        (r#"process.allow = ["!rm"]"#, "process.deny"),
        (r#"process.deny = [" "]"#, "starts with a program"),
        (r#"process.env = ["A=1"]"#, "variable's name"),
        (r#"process.sockets = ["agent.sock"]"#, "a path starts with"),
    ] {
        let error = parse(table, Role::Registry).unwrap_err();
        assert!(error.contains(fault), "{error}");
    }
}
