//! PuTTY's key files. The `ssh-key` crate writes none, and reads none whose comment is not UTF-8.

use std::collections::BTreeMap;

use argon2::{Algorithm, Argon2, Params, Version};
use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sha1::{Digest, Sha1};
use sha2::Sha256;
use ssh_key::private::{Ed25519Keypair, KeypairData, RsaKeypair, RsaPrivateKey};
use ssh_key::public::KeyData;
use ssh_key::{Cipher, Mpint, PrivateKey, PublicKey};

use crate::armor::wrap;
use crate::wire::{mpint, strings, take_string};
use crate::{Error, OTHER_ALGORITHM, Result, TOO_COSTLY, damaged, der};

const HEADER: &str = "PuTTY-User-Key-File-";
const ENCRYPTED: &str = "aes256-cbc";
/// KiB and passes when writing: PuTTY's memory, and about as many passes as it picks.
const COST: (u32, u32) = (8192, 21);
/// KiB, and KiB times passes, beyond which a file is refused rather than worked on.
const MAX_COST: (u32, u64) = (256 << 10, 16 << 20);

pub(crate) fn is_ppk(lines: &[Vec<u8>]) -> bool {
    lines.first().is_some_and(|line| line.starts_with(HEADER.as_bytes()))
}

/// Values stay bytes: the MAC covers the comment, which Windows writes in its own code page.
struct Fields(BTreeMap<String, Vec<u8>>);

impl Fields {
    fn parse(lines: &[Vec<u8>]) -> Result<Self> {
        // Blanks that an editor has put after every line are no part of the comment.
        let blanks = lines.first().map_or(&[][..], |line| &line[line.trim_ascii_end().len()..]);
        let lines = lines.iter().map(|line| line.strip_suffix(blanks).unwrap_or(line));
        let (mut fields, mut lines) = (BTreeMap::new(), lines);
        while let Some(line) = lines.next() {
            let (name, value) =
                line.split_at(line.iter().position(|&byte| byte == b':').ok_or(Error::Damaged)?);
            let mut value = value.get(2..).unwrap_or_default().to_vec();
            if name.ends_with(b"-Lines") {
                let count = String::from_utf8_lossy(&value).trim().parse().map_err(damaged)?;
                let text: Vec<u8> = lines
                    .by_ref()
                    .take(count)
                    .flat_map(|line| line.trim_ascii())
                    .copied()
                    .collect();
                value = BASE64_STANDARD.decode(text).map_err(damaged)?;
            }
            fields.insert(String::from_utf8_lossy(name).into_owned(), value);
        }
        Ok(Self(fields))
    }

    fn bytes(&self, name: &str) -> Result<&[u8]> {
        self.0.get(name).map(Vec::as_slice).ok_or(Error::Damaged)
    }

    fn text(&self, name: &str) -> Result<&str> {
        str::from_utf8(self.bytes(name)?).map(str::trim).map_err(damaged)
    }

    fn number(&self, name: &str) -> Result<u32> {
        self.text(name)?.parse().map_err(damaged)
    }

    fn argon2(&self, passphrase: &str) -> Result<Vec<u8>> {
        let algorithm = self.text("Key-Derivation")?.to_lowercase().parse().map_err(damaged)?;
        let cost = (self.number("Argon2-Memory")?, self.number("Argon2-Passes")?);
        if cost.0 > MAX_COST.0 || u64::from(cost.0) * u64::from(cost.1) > MAX_COST.1 {
            return Err(TOO_COSTLY);
        }
        argon2(
            algorithm,
            cost,
            self.number("Argon2-Parallelism")?,
            passphrase,
            &hex::decode(self.text("Argon2-Salt")?.trim()).map_err(damaged)?,
        )
    }
}

/// The cipher's key (32 bytes), its IV (16) and the MAC's key, in a row.
fn argon2(
    algorithm: Algorithm,
    (memory, passes): (u32, u32),
    lanes: u32,
    passphrase: &str,
    salt: &[u8],
) -> Result<Vec<u8>> {
    let mut keys = vec![0; 80];
    let hasher = Argon2::new(
        algorithm,
        Version::V0x13,
        Params::new(memory, passes, lanes, None).map_err(damaged)?,
    );
    hasher.hash_password_into(passphrase.as_bytes(), salt, &mut keys).map_err(damaged)?;
    Ok(keys)
}

/// The same row for version 2.
fn legacy_keys(passphrase: &str) -> Vec<u8> {
    let hash = |prefix: &[u8]| Sha1::digest([prefix, passphrase.as_bytes()].concat()).to_vec();
    [
        &hash(&[0; 4])[..],
        &hash(&[0, 0, 0, 1])[..12],
        &[0; 16],
        &hash(b"putty-private-key-file-mac-key"),
    ]
    .concat()
}

fn mac<M: Mac + KeyInit>(keys: &[u8], parts: &[&[u8]]) -> Result<Vec<u8>> {
    let mac = <M as KeyInit>::new_from_slice(&keys[48..]).map_err(damaged)?;
    Ok(mac.chain_update(strings(parts)).finalize().into_bytes().to_vec())
}

pub(crate) fn public_part(lines: &[Vec<u8>]) -> Option<PublicKey> {
    PublicKey::from_bytes(Fields::parse(lines).ok()?.bytes("Public-Lines").ok()?).ok()
}

pub(crate) fn read(lines: &[Vec<u8>], passphrase: Option<&str>) -> Result<PrivateKey> {
    let fields = Fields::parse(lines)?;
    let (algorithm, is_legacy) =
        match (fields.text(&format!("{HEADER}3")), fields.text(&format!("{HEADER}2"))) {
            (Ok(algorithm), _) => (algorithm, false),
            (_, Ok(algorithm)) => (algorithm, true),
            _ => {
                return Err(Error::Unsupported("only versions 2 and 3 of the PPK format are read"));
            }
        };
    let encryption = fields.text("Encryption")?;
    let keys = match (encryption, is_legacy) {
        ("none", false) => vec![0; 48],
        ("none", true) => legacy_keys(""),
        (ENCRYPTED, false) => fields.argon2(passphrase.ok_or(Error::Encrypted)?)?,
        (ENCRYPTED, true) => legacy_keys(passphrase.ok_or(Error::Encrypted)?),
        _ => return Err(Error::Damaged),
    };
    let (comment, public) = (fields.bytes("Comment")?, fields.bytes("Public-Lines")?);
    let mut private = fields.bytes("Private-Lines")?.to_vec();
    if encryption == ENCRYPTED {
        Cipher::Aes256Cbc
            .decrypt(&keys[..32], &keys[32..48], &mut private, None)
            .map_err(damaged)?;
    }
    let parts = [algorithm.as_bytes(), encryption.as_bytes(), comment, public, &private];
    let expected = if is_legacy {
        mac::<Hmac<Sha1>>(&keys, &parts)
    } else {
        mac::<Hmac<Sha256>>(&keys, &parts)
    };
    if expected? != hex::decode(fields.text("Private-MAC")?.trim()).map_err(damaged)? {
        return Err(if encryption == ENCRYPTED { Error::WrongPassphrase } else { Error::Damaged });
    }
    let pair = keypair(PublicKey::from_bytes(public).map_err(damaged)?.key_data(), &private)?;
    PrivateKey::new(pair, String::from_utf8_lossy(comment).into_owned()).map_err(damaged)
}

fn keypair(public: &KeyData, mut private: &[u8]) -> Result<KeypairData> {
    match public {
        KeyData::Rsa(public) => {
            let mut number = || Mpint::from_bytes(take_string(&mut private)?).map_err(damaged);
            let (d, p, q, iqmp) = (number()?, number()?, number()?, number()?);
            let private = RsaPrivateKey::new(d, iqmp, p, q).map_err(damaged)?;
            RsaKeypair::new(public.clone(), private).map(KeypairData::Rsa).map_err(damaged)
        }
        KeyData::Ecdsa(public) => der::ecdsa_pair(public.curve(), take_string(&mut private)?),
        KeyData::Ed25519(_) => {
            // PuTTY holds the seed as a little-endian number, so a final zero may be missing.
            let (stored, mut seed) = (take_string(&mut private)?, [0; 32]);
            seed.get_mut(..stored.len()).ok_or(Error::Damaged)?.copy_from_slice(stored);
            Ok(KeypairData::Ed25519(Ed25519Keypair::from_seed(&seed)))
        }
        _ => Err(OTHER_ALGORITHM),
    }
}

pub(crate) fn write(
    key: &PrivateKey,
    passphrase: Option<&str>,
    [salt, padding]: [[u8; 16]; 2],
) -> Result<String> {
    let mut private = match key.key_data() {
        KeypairData::Rsa(pair) => {
            let private = pair.private();
            [private.d(), private.p(), private.q(), private.iqmp()]
                .map(|number| mpint(number.as_bytes()))
                .concat()
        }
        KeypairData::Ecdsa(pair) => mpint(pair.private_key_bytes()),
        KeypairData::Ed25519(pair) => strings(&[&pair.private.to_bytes()]),
        _ => return Err(OTHER_ALGORITHM),
    };
    let (algorithm, public) =
        (key.algorithm().to_string(), key.public_key().to_bytes().map_err(damaged)?);
    let comment = key.comment().as_str_lossy().replace(['\r', '\n'], " ");
    let (mut encryption, mut keys, mut derivation) = ("none", vec![0; 48], String::new());
    if let Some(passphrase) = passphrase {
        (encryption, keys) = (ENCRYPTED, argon2(Algorithm::Argon2id, COST, 1, passphrase, &salt)?);
        derivation = format!(
            "Key-Derivation: Argon2id\nArgon2-Memory: {}\nArgon2-Passes: {}\nArgon2-Parallelism: 1\nArgon2-Salt: {}\n",
            COST.0,
            COST.1,
            hex::encode(salt)
        );
        private.extend(&padding[..private.len().next_multiple_of(16) - private.len()]);
    }
    let mac = mac::<Hmac<Sha256>>(
        &keys,
        &[algorithm.as_bytes(), encryption.as_bytes(), comment.as_bytes(), &public, &private],
    )?;
    if passphrase.is_some() {
        Cipher::Aes256Cbc.encrypt(&keys[..32], &keys[32..48], &mut private).map_err(damaged)?;
    }
    let block =
        |name, data: &[u8]| format!("{name}-Lines: {}\n{}", data.len().div_ceil(48), wrap(data));
    Ok(format!(
        "{HEADER}3: {algorithm}\nEncryption: {encryption}\nComment: {comment}\n{}{derivation}{}Private-MAC: {}\n",
        block("Public", &public),
        block("Private", &private),
        hex::encode(mac)
    ))
}
