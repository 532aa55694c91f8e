//! The gate's verdicts, with a resolver that is a table. Nothing here opens a socket.

use toolcell_policy::keys::{self, KeySet};
use toolcell_policy::net::{Class, HostKeys, Identity, Protocol, classify};
use toolcell_policy::{BuiltInRegistry, Document, Registry, Role, ToolId};

use super::*;

fn parse(table: &str, role: Role) -> Result<Document, String> {
    let text = format!("default_profile = 'p'\n[profiles.p]\n[defaults]\n{table}");
    let text = if role == Role::Ceiling { format!("[defaults]\n{table}") } else { text };
    Document::parse("test.toml", text.as_bytes(), role, &KeySet::new([keys::NET]))
        .map_err(|error| error.to_string())
}

fn gate_under(own: &str, ceiling: &str) -> Gate {
    let registry = Registry {
        built_in: BuiltInRegistry::bare().into(),
        user: parse(own, Role::Registry).unwrap(),
        user_file: "test.toml".into(),
        ceilings: vec![parse(ceiling, Role::Ceiling).unwrap()],
    };
    let grant = registry
        .grant(&registry.profile(Some("p")).unwrap(), ToolId { name: "t", custom_plugin: None });
    let places = Places {
        workspace: "/w".into(),
        home: Some("/h".into()),
        private: vec!["/h/own".into()],
        ..Places::default()
    };
    Gate::new(grant.into(), places.into(), Instant::now() + Duration::from_secs(600), |_| {})
}

fn endpoint(text: &str) -> Endpoint {
    match text.strip_prefix("ssh ") {
        Some(rest) => Endpoint { protocol: Protocol::Ssh, ..endpoint(&format!("http://{rest}")) },
        None => Endpoint::of_url(&text.parse().unwrap()).unwrap(),
    }
}

/// The addresses that would be dialled if the name resolved to `found`, or the refusal.
async fn verdict(gate: &Gate, target: &str, found: &str) -> String {
    let resolver = |name: String| async move {
        assert!(!found.is_empty(), "{name} was looked up");
        Ok(found.split(' ').map(|address| address.parse().unwrap()).collect())
    };
    match gate.admit_with(&endpoint(target), resolver).await {
        Ok(allowed) => format!("dial {:?}", allowed.addresses()),
        Err(error) => error.to_string(),
    }
}

#[test]
fn classifies_addresses() {
    let class = |text: &str| classify(text.parse().unwrap());
    for text in [
        "8.8.8.8",
        "172.32.0.1",
        "100.128.0.1",
        "2606:4700::1",
        "64:ff9b::808:808",
        "::ffff:8.8.8.8",
    ] {
        assert_eq!(class(text), Class::Public, "{text}");
    }
    let private = "10.0.0.1 172.31.255.255 192.168.0.1 100.64.0.1 198.18.0.1 240.0.0.1 fd12::1 fec0::1 \
                   ::ffff:10.0.0.1 64:ff9b::a00:1 64:ff9b::7f00:1 2002:c0a8:1::1 ::8.8.8.8";
    for text in private.split(' ') {
        assert_eq!(class(text), Class::Private, "{text}");
    }
    for text in ["127.0.0.1", "127.255.0.3", "::1", "::ffff:127.0.0.1"] {
        assert_eq!(class(text), Class::Loopback, "{text}");
    }
    for text in ["0.0.0.0", "::", "224.0.0.1", "ff02::1", "255.255.255.255", "fe80::1"] {
        assert!(matches!(class(text), Class::Forbidden(_)), "{text}");
    }
}

#[tokio::test]
async fn no_grant_reaches_a_metadata_service_in_any_spelling() {
    let gate = gate_under("net.http = ['*', '0.0.0.0/0', '::/0', '*.internal', 'a.test']", "");
    let hosts = "169.254.169.254 169.254.169.254. 2852039166 0xa9fea9fe 0251.0376.0251.0376 169.254.43518 \
                 %31%36%39.254.169.254 ①⑥⑨.254.169.254 [::ffff:169.254.169.254] [::ffff:a9fe:a9fe] [::a9fe:a9fe] \
                 [64:ff9b::a9fe:a9fe] [2002:a9fe:a9fe::] [2001:0::5601:5601] [fd00:ec2::254] 100.100.100.200 \
                 168.63.129.16 metadata.google.internal METADATA.google.internal.";
    for host in hosts.split(' ') {
        let verdict = verdict(&gate, &format!("http://{host}/"), "").await;
        assert!(verdict.ends_with("No grant allows this."), "{host}: {verdict}");
    }
    for found in ["169.254.169.254", "::ffff:169.254.169.254", "fe80::1"] {
        assert!(
            verdict(&gate, "http://a.test/", found).await.ends_with("No grant allows this."),
            "{found}"
        );
    }
    assert_eq!(Host::parse("2852039166"), Host::parse("169.254.169.254"));
}

#[tokio::test]
async fn judges_scheme_host_and_port_and_then_the_address() {
    let cases = [
        ("'*'", "https://a.test:8443", "8.8.8.8", "dial [8.8.8.8]"),
        ("'*'", "https://a.test", "10.0.0.1 8.8.8.8 127.0.0.1", "dial [8.8.8.8]"),
        ("'*'", "https://a.test", "10.0.0.1", "at 10.0.0.1, a private address"),
        ("'*'", "http://a.test", "::ffff:127.0.0.1", "a loopback address"),
        ("'*'", "http://10.0.0.1:81", "", "net.http = [\"...\", \"http://10.0.0.1:81\"]"),
        ("'https://*'", "http://a.test", "", "Refused"),
        ("'https://a.test'", "https://A.test.", "10.0.0.1", "dial [10.0.0.1]"),
        ("'https://a.test'", "https://a.test:8443", "", "Refused"),
        ("'https://a.test'", "http://a.test:443", "", "Refused"),
        ("'https://a.test:*'", "https://a.test:8443", "127.0.0.1", "dial [127.0.0.1]"),
        ("'https://*.a.test'", "https://x.y.a.test", "10.0.0.1", "dial [10.0.0.1]"),
        ("'https://*.a.test'", "https://x.a.test", "127.0.0.1", "Refused"),
        ("'https://*.a.test'", "https://a.test", "", "Refused"),
        ("'https://*.a.test'", "https://xa.test", "", "Refused"),
        ("'https://*.a.test'", "https://x.a.test.b.test", "", "Refused"),
        ("'https://*.a.test'", "https://x.a.test@b.test", "", "Refused"),
        ("'10.1.0.0/16:80'", "http://a.test", "10.2.0.1 10.1.0.1", "dial [10.1.0.1]"),
        ("'10.1.0.0/16:80'", "http://10.1.0.1:81", "", "Refused"),
        ("'[fd12::/16]:80', '::1'", "http://[fd12::1]", "", "dial [fd12::1]"),
        ("'http://127.0.0.1:81'", "http://localhost:81", "::1 127.0.0.1", "dial [127.0.0.1]"),
        ("'http://127.0.0.1:81'", "http://data.b.test:81", "", "Refused"),
        ("'*'", "ssh a.test:22", "", "no net.ssh grant"),
    ];
    for (rules, target, found, expected) in cases {
        let verdict =
            verdict(&gate_under(&format!("net.http = [{rules}]"), ""), target, found).await;
        assert!(verdict.contains(expected), "{rules} and {target}: {verdict}");
    }
}

#[tokio::test]
async fn the_two_families_of_addresses_take_turns() {
    let found = "2600::1 2600::2 2600::3 8.8.8.1 8.8.8.2";
    assert_eq!(
        verdict(&gate_under("net.http = ['*']", ""), "https://a.test", found).await,
        "dial [2600::1, 8.8.8.1, 2600::2, 8.8.8.2, 2600::3]"
    );
}

#[tokio::test]
async fn behind_a_proxy_a_name_is_judged_and_so_is_any_address_that_it_has() {
    let cases = [
        ("'*'", "https://a.test", "", false, "send []"),
        ("'*'", "https://a.test", "198.18.0.7", true, "send []"),
        ("'*'", "https://a.test", "8.8.8.8", false, "send []"),
        ("'*'", "https://a.test", "10.0.0.1 8.8.8.8", true, "send [8.8.8.8]"),
        ("'*'", "https://a.test", "10.0.0.1 8.8.8.8", false, "a private address"),
        ("'*'", "https://a.test", "169.254.169.254", true, "No grant allows this"),
        ("'*'", "https://10.0.0.1", "", false, "a private address"),
        ("'*'", "http://metadata.google.internal", "", false, "No grant allows this"),
        ("'*'", "https://wiki", "", false, "only the proxy knows"),
        ("'*'", "https://wiki.internal", "", false, "only the proxy knows"),
        ("'*'", "https://a.localhost", "", false, "only the proxy knows"),
        ("'*.internal'", "https://wiki.internal", "", false, "send []"),
        ("'10.0.0.0/8'", "https://a.test", "", false, "only the proxy knows"),
        ("'b.test'", "https://a.test", "", false, "Refused"),
    ];
    for (rules, target, found, takes_addresses, expected) in cases {
        let gate = gate_under(&format!("net.http = [{rules}]"), "");
        let resolver = |_| async move {
            found.split(' ').map(|address| address.parse().map_err(io::Error::other)).collect()
        };
        let verdict = match gate.admit_proxied(&endpoint(target), takes_addresses, resolver).await {
            Ok(allowed) => format!("send {:?}", allowed.addresses()),
            Err(error) => error.to_string(),
        };
        assert!(verdict.contains(expected), "{rules} and {target} at {found}: {verdict}");
    }
}

#[tokio::test]
async fn one_setting_serves_a_proxy_that_makes_addresses_up() {
    const OPEN: &str = "net.http = ['*']\nnet.ssh = ['*']";
    let refusal = verdict(&gate_under(OPEN, ""), "https://a.test", "198.18.0.7").await;
    let advice = refusal.lines().find(|line| line.starts_with("net.")).unwrap();
    assert_eq!(advice, "net.fake_ip = \"allow\"");
    let own = format!("{OPEN}\n{advice}");
    let gate = gate_under(&own, OPEN);
    let cases = [
        ("https://a.test", "198.18.0.7", "dial [198.18.0.7]"),
        ("ssh b.test:22", "fc00::9 198.19.255.1", "dial [fc00::9, 198.19.255.1]"),
        ("https://198.18.0.7", "", "Refused"),
        ("https://router.lan", "198.18.0.7", "Refused"),
        ("https://a.test", "10.0.0.1", "Refused"),
    ];
    for (target, found, expected) in cases {
        let verdict = verdict(&gate, target, found).await;
        assert!(verdict.contains(expected), "{target} at {found}: {verdict}");
    }
    for (own, ceiling) in
        [(&*own, "net.fake_ip = 'refuse'"), (&*own, "net.http = ['b.test']"), (OPEN, advice)]
    {
        let verdict = verdict(&gate_under(own, ceiling), "https://a.test", "198.18.0.7").await;
        assert!(verdict.contains("Refused"), "{ceiling}: {verdict}");
    }
}

#[test]
fn a_name_that_only_a_jump_host_resolves_needs_a_rule_that_names_it() {
    let gate = gate_under("net.ssh = ['*', '10.0.0.0/8', 'build-*.test:22']", "");
    assert!(gate.grant.judge_unresolved(&endpoint("ssh build-1.test:22")).is_ok());
    assert!(gate.grant.judge_unresolved(&endpoint("ssh db.test:22")).is_err());
}

#[tokio::test]
async fn a_ceiling_binds_every_key_and_gives_nothing() {
    let own = "net.http = ['*']\nnet.ssh_identities = ['*']\nnet.host_keys = 'off'\nnet.proxy = 'http://p.test:1'\n\
               net.secrets = [{ origin = 'https://a.test', header = 'X', value = '${env:X}' }]";
    let ceiling = "net.http = ['https://a.test', '10.0.0.0/8']\nnet.ssh_identities = ['agent']\n\
                   net.host_keys = 'strict'\nnet.proxy = 'http://q.test:1'\nnet.secrets = []";
    let gate = gate_under(own, ceiling);
    assert_eq!(verdict(&gate, "https://a.test", "8.8.8.8").await, "dial [8.8.8.8]");
    assert!(verdict(&gate, "https://b.test", "8.8.8.8").await.contains("a ceiling sets"));
    assert!(verdict(&gate, "https://10.0.0.1", "").await.contains("its grant is"));
    let identity =
        |identity| gate.grant.judge_identity(&identity, &gate.places, std::path::Path::to_owned);
    assert!(
        identity(Identity::Agent).is_ok() && identity(Identity::Profile("agent".into())).is_err()
    );
    assert_eq!(gate.grant.host_keys(), HostKeys::Strict);
    assert!(
        gate.grant.proxy().is_err() && gate.grant.secrets_for(&endpoint("https://a.test")).is_err()
    );

    let gate = gate_under("", own);
    assert_eq!(gate.grant.host_keys(), HostKeys::Tofu);
    assert!(
        gate.grant.proxy().is_err()
            && gate.grant.secrets_for(&endpoint("https://a.test")).unwrap().is_empty()
    );
}

#[test]
fn a_key_file_must_be_lent_and_not_the_hosts_own() {
    let gate = gate_under("net.ssh_identities = ['${home}', '${workspace}/key']", "");
    let lent = |path: &str| {
        let resolve = |root: &std::path::Path| {
            if root.starts_with("/w") { "/elsewhere".into() } else { root.to_owned() }
        };
        gate.grant.judge_identity(&Identity::KeyFile(path.into()), &gate.places, resolve).is_ok()
    };
    assert!(lent("/h/.ssh/id") && lent("/w/key"));
    assert!(!lent("/h/own/id") && !lent("/h2/id") && !lent("/elsewhere"));
}

#[test]
fn refuses_settings_that_would_not_mean_what_they_say() {
    let cases = [
        ("net.http = ['https://a.test/api']", "no path"),
        ("net.http = ['https://a.test:1/api']", "no path"),
        ("net.http = ['ftp://a.test']", "http or https"),
        ("net.http = ['10.*']", "CIDR"),
        ("net.http = ['169.254.169.254']", "no grant can allow"),
        ("net.ssh = ['ssh://a.test']", "no scheme"),
        ("net.ssh = ['me@a.test']", "neither a host name"),
        ("net.tcp = ['a.test:0']", "1 to 65535"),
        ("net.ssh_identities = ['~/.ssh/id']", "${home}"),
        ("net.proxy = 'socks5h://a.test:1'", "resolve names itself"),
        (
            "net.secrets = [{ origin = 'https://*.a.test', header = 'X', value = 'v' }]",
            "no wildcard",
        ),
        (
            "net.secrets = [{ origin = 'https://a.test', header = 'X', value = '${X}' }]",
            "${env:NAME}",
        ),
        ("net.secrets = [{ origin = 'https://a.test', headr = 'X', value = 'v' }]", "`header`"),
    ];
    for (line, expected) in cases {
        let error = parse(line, Role::Registry).unwrap_err();
        assert!(error.contains(expected), "{line}: {error}");
    }
}
