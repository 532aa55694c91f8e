//! What toolcell does with each keyword of ssh_config(5).

/// Keywords of which the first value stands.
const FIRST: &str = "bindaddress bindinterface canonicaldomains canonicalizefallbacklocal \
    canonicalizehostname canonicalizemaxdots canonicalizepermittedcnames casignaturealgorithms \
    checkhostip ciphers connecttimeout globalknownhostsfile hashknownhosts hostkeyalgorithms \
    hostkeyalias hostname identitiesonly identityagent ignoreunknown kbdinteractiveauthentication \
    kexalgorithms knownhostscommand macs numberofpasswordprompts passwordauthentication port \
    preferredauthentications proxyjump proxyusefdpass pubkeyacceptedalgorithms \
    pubkeyauthentication refuseconnection rekeylimit requesttty requiredrsasize revokedhostkeys \
    setenv stricthostkeychecking tag user userknownhostsfile verifyhostkeydns";

/// Keywords of which every value counts.
const EVERY: &str = "certificatefile identityfile";

/// Passing over these loosens nothing. In order, they are about forwarding, sharing connections, ways
/// to log in that toolcell lacks, a person at a terminal, tuning, old releases and vendors' builds.
const IGNORED: &str = "clearallforwardings dynamicforward exitonforwardfailure forwardagent \
    forwardx11 forwardx11timeout forwardx11trusted gatewayports localforward permitremoteopen \
    remoteforward sendenv streamlocalbindmask streamlocalbindunlink tunnel tunneldevice \
    xauthlocation \
    controlmaster controlpath controlpersist \
    addkeystoagent enablesshkeysign gssapiauthentication gssapiclientidentity \
    gssapidelegatecredentials gssapikexalgorithms gssapikeyexchange gssapirenewalforcesrekey \
    gssapiserveridentity gssapitrustdns hostbasedacceptedalgorithms hostbasedauthentication \
    hostbasedkeytypes kbdinteractivedevices nohostauthenticationforlocalhost pkcs11provider \
    securitykeyprovider smartcarddevice updatehostkeys \
    batchmode enableescapecommandline escapechar fingerprinthash forkafterauthentication \
    localcommand loglevel logverbose obscurekeystroketiming permitlocalcommand remotecommand \
    sessiontype stdinnull syslogfacility visualhostkey warnweakcrypto \
    addressfamily channeltimeout compression connectionattempts ipqos keepalive \
    serveralivecountmax serveraliveinterval tcpkeepalive versionaddendum \
    afstokenpassing cipher compressionlevel fallbacktorsh globalknownhostsfile2 \
    kerberosauthentication kerberostgtpassing protocol rhostsauthentication \
    rhostsrsaauthentication rsaauthentication useprivilegedport userknownhostsfile2 useroaming \
    usersh \
    applemultipath hpnbuffersize hpndisabled noneenabled nonemacenabled noneswitch \
    protocolkeepalives setuptimeout tcprcvbuf tcprcvbufpoll useblacklistedkeys usekeychain";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// `Host`, `Match` and `Include`.
    Structure,
    First,
    Every,
    Ignored,
    Unknown,
}

/// The name under which a lower-case keyword is filed, and its role.
pub(super) fn look_up(keyword: &str) -> (&str, Role) {
    let name = match keyword {
        "challengeresponseauthentication" | "skeyauthentication" | "tisauthentication" => {
            "kbdinteractiveauthentication"
        }
        "dsaauthentication" => "pubkeyauthentication",
        "identityfile2" => "identityfile",
        // Whichever of the two comes first stands.
        "proxycommand" => "proxyjump",
        "pubkeyacceptedkeytypes" => "pubkeyacceptedalgorithms",
        "rsaminsize" => "requiredrsasize",
        name => name,
    };
    let roles = [
        ("host match include", Role::Structure),
        (FIRST, Role::First),
        (EVERY, Role::Every),
        (IGNORED, Role::Ignored),
    ];
    let found = roles.into_iter().find(|(names, _)| names.split(' ').any(|known| known == name));
    (name, found.map_or(Role::Unknown, |(_, role)| role))
}
