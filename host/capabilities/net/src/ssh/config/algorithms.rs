//! The algorithms that a connection may use, as the ssh config lists them.

use russh::keys::{Algorithm, HashAlg, PublicKey};
use toolcell_policy::net::matches_wildcard;

use super::line::Line;
use super::reader::{Reader, matches_list};
use crate::Result;

/// The algorithms of one kind that toolcell has.
struct Kind {
    keyword: &'static str,
    /// In order of preference.
    usual: &'static str,
    /// These are weak, and used only if the config asks for them.
    legacy: &'static str,
}

const KEY_EXCHANGES: Kind = Kind {
    keyword: "kexalgorithms",
    usual: "mlkem768x25519-sha256 curve25519-sha256 curve25519-sha256@libssh.org \
        sntrup761x25519-sha512 sntrup761x25519-sha512@openssh.com mlkem768nistp256-sha256 \
        mlkem1024nistp384-sha384 ecdh-sha2-nistp256 ecdh-sha2-nistp384 ecdh-sha2-nistp521 \
        diffie-hellman-group-exchange-sha256 diffie-hellman-group16-sha512 \
        diffie-hellman-group18-sha512 diffie-hellman-group17-sha512 diffie-hellman-group15-sha512 \
        diffie-hellman-group14-sha256",
    legacy: "diffie-hellman-group14-sha1 diffie-hellman-group-exchange-sha1 \
        diffie-hellman-group1-sha1",
};

/// AES-GCM is first because it runs in hardware, several times as fast as the others.
const CIPHERS: Kind = Kind {
    keyword: "ciphers",
    usual: "aes128-gcm@openssh.com aes256-gcm@openssh.com chacha20-poly1305@openssh.com aes256-ctr \
        aes192-ctr aes128-ctr",
    legacy: "aes128-cbc aes192-cbc aes256-cbc 3des-cbc",
};

const MACS: Kind = Kind {
    keyword: "macs",
    usual: "hmac-sha2-256-etm@openssh.com hmac-sha2-512-etm@openssh.com hmac-sha1-etm@openssh.com \
        hmac-sha2-256 hmac-sha2-512 hmac-sha1",
    legacy: "",
};

const HOST_KEYS: Kind = Kind {
    keyword: "hostkeyalgorithms",
    usual: "ssh-ed25519-cert-v01@openssh.com ecdsa-sha2-nistp256-cert-v01@openssh.com \
        ecdsa-sha2-nistp384-cert-v01@openssh.com ecdsa-sha2-nistp521-cert-v01@openssh.com \
        rsa-sha2-512-cert-v01@openssh.com rsa-sha2-256-cert-v01@openssh.com ssh-ed25519 \
        ecdsa-sha2-nistp256 ecdsa-sha2-nistp384 ecdsa-sha2-nistp521 rsa-sha2-512 rsa-sha2-256",
    legacy: "ssh-rsa-cert-v01@openssh.com ssh-rsa",
};

/// An agent can also sign with kinds of key that toolcell cannot read.
const USER_KEYS: Kind = Kind {
    keyword: "pubkeyacceptedalgorithms",
    usual: "ssh-ed25519-cert-v01@openssh.com ecdsa-sha2-nistp256-cert-v01@openssh.com \
        ecdsa-sha2-nistp384-cert-v01@openssh.com ecdsa-sha2-nistp521-cert-v01@openssh.com \
        sk-ssh-ed25519-cert-v01@openssh.com sk-ecdsa-sha2-nistp256-cert-v01@openssh.com \
        rsa-sha2-512-cert-v01@openssh.com rsa-sha2-256-cert-v01@openssh.com ssh-ed25519 \
        ecdsa-sha2-nistp256 ecdsa-sha2-nistp384 ecdsa-sha2-nistp521 sk-ssh-ed25519@openssh.com \
        sk-ecdsa-sha2-nistp256@openssh.com rsa-sha2-512 rsa-sha2-256",
    legacy: "ssh-rsa-cert-v01@openssh.com ssh-rsa ssh-dss-cert-v01@openssh.com ssh-dss",
};

const AUTHORITY_SIGNATURES: Kind = Kind {
    keyword: "casignaturealgorithms",
    usual: "ssh-ed25519 ecdsa-sha2-nistp256 ecdsa-sha2-nistp384 ecdsa-sha2-nistp521 \
        sk-ssh-ed25519@openssh.com sk-ecdsa-sha2-nistp256@openssh.com rsa-sha2-512 rsa-sha2-256",
    legacy: "ssh-rsa",
};

/// OpenSSH's own floor.
const MIN_RSA_BITS: u32 = 1024;

/// Each list is in order of preference.
#[derive(Debug, Clone, PartialEq)]
pub(in crate::ssh) struct Algorithms {
    pub key_exchanges: Vec<&'static str>,
    pub ciphers: Vec<&'static str>,
    pub macs: Vec<&'static str>,
    pub host_keys: Vec<&'static str>,
    pub user_keys: Vec<&'static str>,
    pub authority_signatures: Vec<&'static str>,
    pub min_rsa_bits: u32,
}

impl Kind {
    fn all(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.usual.split_whitespace().chain(self.legacy.split_whitespace())
    }

    /// Applies the config's list: `+` adds to the usual ones, `^` puts first, and `-` removes.
    /// A name that toolcell lacks is passed over, which only narrows the choice.
    fn choose(&self, found: &Reader) -> Result<Vec<&'static str>> {
        let usual = self.usual.split_whitespace();
        let Some(line) = found.first(self.keyword) else { return Ok(usual.collect()) };
        let (list, mut chosen) = (line.value(), Vec::new());
        if line.values.len() > 1 || list.contains('!') && !list.starts_with('-') {
            return Err(line.fault("takes names with only commas between them"));
        }
        let named = list.trim_start_matches(['+', '^']).split(',');
        let named = named
            .flat_map(|pattern| self.all().filter(move |name| matches_wildcard(pattern, name)));
        let names: Vec<_> = match list.split_at_checked(1) {
            Some(("+", _)) => usual.chain(named).collect(),
            Some(("^", _)) => named.chain(usual).collect(),
            Some(("-", list)) => {
                usual.filter(|name| !matches_list(list.split(','), name)).collect()
            }
            _ => named.collect(),
        };
        for name in names {
            if !chosen.contains(&name) {
                chosen.push(name);
            }
        }
        if chosen.is_empty() {
            let all = self.all().collect::<Vec<_>>().join(",");
            return Err(
                line.fault(&format!("leaves none of the algorithms that toolcell has: {all}"))
            );
        }
        Ok(chosen)
    }
}

impl Algorithms {
    pub(super) fn read(found: &Reader) -> Result<Self> {
        let min_rsa_bits = found.first("requiredrsasize").map_or(Ok(0), Line::number)?;
        Ok(Self {
            key_exchanges: KEY_EXCHANGES.choose(found)?,
            ciphers: CIPHERS.choose(found)?,
            macs: MACS.choose(found)?,
            host_keys: HOST_KEYS.choose(found)?,
            user_keys: USER_KEYS.choose(found)?,
            authority_signatures: AUTHORITY_SIGNATURES.choose(found)?,
            min_rsa_bits: MIN_RSA_BITS.max(min_rsa_bits),
        })
    }

    /// Whether toolcell has a key exchange, cipher, MAC or host key algorithm of this name.
    pub fn has(name: &str) -> bool {
        [KEY_EXCHANGES, CIPHERS, MACS, HOST_KEYS].iter().flat_map(Kind::all).any(|own| own == name)
    }

    /// Says how an RSA key falls short of `RequiredRSASize`, if it does.
    pub fn shortfall(&self, key: &PublicKey) -> Option<String> {
        let (bits, least) = (key.key_data().rsa()?.key_size(), self.min_rsa_bits);
        (bits < least).then(|| format!("has {bits} bits, and RequiredRSASize is {least}"))
    }

    /// The signature algorithms that a list allows for a key, best first.
    pub fn signatures(list: &[&str], key: &PublicKey, is_certified: bool) -> Vec<Algorithm> {
        let mut kinds = match key.algorithm() {
            Algorithm::Rsa { .. } => [Some(HashAlg::Sha512), Some(HashAlg::Sha256), None]
                .map(|hash| Algorithm::Rsa { hash })
                .into(),
            kind => vec![kind],
        };
        kinds.retain(|kind| list.contains(&&*Self::name(kind, is_certified)));
        kinds
    }

    /// The name that the lists have for a kind of key or for its certificates.
    pub fn name(kind: &Algorithm, is_certified: bool) -> String {
        let plain = kind.as_str();
        if is_certified {
            format!("{}-cert-v01@openssh.com", plain.trim_end_matches("@openssh.com"))
        } else {
            plain.to_owned()
        }
    }
}
