//! The config reader against `ssh -G`, which only prints settings and connects to nothing.

use std::fs;
use std::process::Command;

use super::questions::Question;
use super::*;

const CONFIG: &str = r#"
Include HOME/.ssh/conf.d/[!3-9][[:digit:]].[c]onf HOME/.ssh/conf.d/{a,30}*
Match exec "test %n = '%r'" !exec "test %p = 22"
    HostName by-exec.test
Match originalhost nobody exec "exit 9"
    User unrelated
Host slow
    ConnectTimeout 1m5
Host quoted "two words" # a comment
    HostName="Quoted.Test"
    user = 'first last'
    IdentityFile "HOME/my key"
Host web-* !web-old
    HostName %h.internal.test
    Port 2200
    IdentityFile HOME/web
    IdentitiesOnly yes
    ProxyJump ops@gate:2022,second
    Include HOME/.ssh/nested
Host web-2 Direct
    ProxyJump none
    Port 1
    StrictHostKeyChecking yes
Match host *.internal.test !user root,admin
    HostKeyAlias shared
    IdentityFile HOME/internal
Match originalhost db user deploy
    Port 5022
Match final host late.test
    User finally
Host late
    HostName late.test
Host *
    User everyone
    IdentityFile HOME/web
    ServerAliveInterval 30
"#;

fn home_with(config: &str) -> (tempfile::TempDir, Files) {
    let directory = tempfile::tempdir().unwrap();
    let home = directory.path();
    fs::create_dir_all(home.join(".ssh/conf.d")).unwrap();
    fs::write(home.join(".ssh/config"), config.replace("HOME", home.to_str().unwrap())).unwrap();
    fs::write(home.join(".ssh/conf.d/20.conf"), "Host db\n Port 20\n HostName ::1\n").unwrap();
    fs::write(
        home.join(".ssh/conf.d/10.conf"),
        "Host db-old\n Port 10\nHost db*\n IdentitiesOnly yes\n",
    )
    .unwrap();
    fs::write(home.join(".ssh/conf.d/30.conf"), "Port 30\n").unwrap();
    fs::write(home.join(".ssh/nested"), "User nested\nHost *\n ConnectTimeout 7\nHost nothing\n")
        .unwrap();
    let files = Files { home: Some(home.to_owned()), system: home.join("system") };
    (directory, files)
}

/// Runs the config's programs, and takes the names under `b.test.` for the only ones that resolve.
fn read(files: &Files, destination: &str) -> Result<Settings> {
    let (destination, mut answers) = (Destination::parse(destination, true)?, Answers::new());
    loop {
        let question = match Settings::read(files, &destination, None, &answers) {
            Ok(settings) => return Ok(settings),
            Err(Stop::Fails(error)) => return Err(error),
            Err(Stop::Asks(question)) => question,
        };
        let answer = match &question {
            Question::Succeeds(program) => {
                let status = Command::new("sh").args(["-c", &program.command]).status().unwrap();
                status.success().then(String::new)
            }
            Question::Resolves(name) => {
                name.ends_with(".b.test.").then(|| "real.c.test".to_owned())
            }
        };
        answers.insert(question, answer);
    }
}

#[test]
fn gives_the_same_settings_as_openssh() {
    let (home, files) = home_with(CONFIG);
    let destinations = "quoted web-1 web-2 web-old root@web-1 Direct direct db deploy@db db-old deploy@db-old me@me ssh://me@me:2 slow late Other.Test";
    for destination in destinations.split(' ') {
        let mut ssh = Command::new("ssh");
        let output = ssh
            .arg("-GF")
            .arg(home.path().join(".ssh/config"))
            .arg(destination)
            .output()
            .expect("ssh runs");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let output = String::from_utf8(output.stdout).unwrap();
        let theirs = |key: &str| {
            output
                .lines()
                .filter_map(|line| line.strip_prefix(key)?.strip_prefix(' '))
                .collect::<Vec<_>>()
                .join("|")
        };
        let ours = read(&files, destination).unwrap();
        let keys: Vec<_> = ours.identity_files.iter().map(|path| path.to_str().unwrap()).collect();
        let pairs = [
            ("hostname", ours.host_name),
            ("port", ours.port.to_string()),
            ("user", ours.user),
            ("proxyjump", ours.proxy_jump.unwrap_or_default()),
            ("identityfile", keys.join("|")),
            ("identitiesonly", if ours.identities_only { "yes" } else { "no" }.into()),
            (
                "stricthostkeychecking",
                if ours.strict_because.is_some() { "true" } else { "ask" }.into(),
            ),
            ("hostkeyalias", ours.host_key_alias.unwrap_or_default()),
            (
                "connecttimeout",
                ours.connect_timeout.map_or("none".into(), |time| time.as_secs().to_string()),
            ),
        ];
        for (key, value) in pairs {
            assert_eq!(value, theirs(key), "{key} of {destination}");
        }
    }
}

#[test]
fn expands_tokens_and_keeps_a_place_to_record_host_keys() {
    let config = "\u{FEFF}Include conf.d/2*\r\nIdentityFile ~/%r@%h:%p-%n-%%\r\nUserKnownHostsFile /dev/null\r\n";
    let (home, files) = home_with(config);
    let settings = read(&files, "me@db").unwrap();
    assert_eq!(settings.identity_files, [home.path().join("me@::1:20-db-%")]);
    assert_eq!(settings.known_hosts[0], home.path().join(".ssh/known_hosts"));
    assert!(fault(&files, "../me@db").contains("line 2: IdentityFile applies, so the user"));
}

fn fault(files: &Files, destination: &str) -> String {
    read(files, destination).unwrap_err().to_string()
}

#[test]
fn refuses_what_it_cannot_evaluate_only_where_it_matters() {
    let config = "Match host b localnetwork 10.0.0.0/8\n Port 1\nMatch version *\n ForwardX11 yes\n\
                  Match sessiontype shell\n Port 2\nHost t\n Tag red\nMatch tagged=red\n Port 3\n";
    let (_home, files) = home_with(config);
    assert!(fault(&files, "b").contains("line 2: Port depends on `Match localnetwork`"));
    assert_eq!(["b:4", "c", "t"].map(|host| read(&files, host).unwrap().port), [4, 22, 3]);
    let destination = Destination::parse("a", true).unwrap();
    let settings = Settings::read(&files, &destination, Some("${HOME}"), &Answers::new()).unwrap();
    assert_eq!(settings.proxy_jump.as_deref(), Some("${HOME}"));
    let (_home, files) = home_with("Include config\n");
    assert!(fault(&files, "a").contains("nested too deeply"));
}

#[test]
fn canonicalizes_by_the_rules_of_openssh() {
    let cases = [
        ("", "web", "web.b.test"),
        ("", "a.web", "a.web.b.test"),
        ("", "a.b.web", "a.b.web"),
        ("", "web.b.test.", "web.b.test"),
        ("", "10.0.0.1", "10.0.0.1"),
        ("CanonicalizeMaxDots 0", "a.web", "a.web"),
        ("CanonicalizeHostname no", "web", "web"),
        ("CanonicalDomains a.test", "web", "web"),
        ("ProxyJump gate", "web", "web"),
        ("ProxyJump gate\nCanonicalizeHostname always", "web", "web.b.test"),
        ("CanonicalizePermittedCNAMEs *.b.test:*.c.test", "web", "real.c.test"),
        ("CanonicalizePermittedCNAMEs *.b.test:*.d.test", "web", "web.b.test"),
    ];
    let usual = "CanonicalizeHostname yes\nCanonicalDomains a.test b.test\nHost *.b.test\nPort 7";
    for (lines, host, expected) in cases {
        let settings = read(&home_with(&format!("{lines}\n{usual}")).1, host).unwrap();
        let port = if expected.ends_with(".b.test") { 7 } else { 22 };
        assert_eq!((&*settings.host_name, settings.port), (expected, port), "{lines}");
    }
    let config = format!("CanonicalDomains a.test\nCanonicalizeFallbackLocal no\n{usual}");
    assert!(fault(&home_with(&config).1, "web").contains("CanonicalizeFallbackLocal is no"));
}

#[test]
fn knows_every_keyword_that_openssh_prints() {
    let output = Command::new("ssh").args(["-GF", "/dev/null", "a"]).output().expect("ssh runs");
    let config = String::from_utf8(output.stdout).unwrap();
    assert!(config.lines().count() > 50, "{config}");
    assert_eq!(read(&home_with(&config).1, "a").unwrap().port, 22);
}
