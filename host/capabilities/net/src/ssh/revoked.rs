//! `RevokedHostKeys`: a list of public keys, or a key revocation list as OpenSSH's PROTOCOL.krl has it.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use russh::keys::{Certificate, HashAlg, PublicKey};
use sha1::{Digest, Sha1};

use super::known_hosts::{HostKey, describe};
use super::wire::Wire;
use crate::{Error, Result, os};

const KRL_MAGIC: &[u8] = b"SSHKRL\n\0";

/// Refuses a key that one of the files revokes. A file that cannot be read revokes every key.
pub(super) fn check(files: &[PathBuf], offered: &HostKey, host: &str) -> Result<()> {
    for file in files {
        let fault = match revokes(file, offered) {
            Ok(false) => continue,
            Ok(true) => {
                format!("the host key of {host} ({}) is revoked by", describe(&offered.key))
            }
            Err(fault) => format!("cannot check the host key of {host}: {fault}. The file is"),
        };
        return Err(Error::Failed(format!(
            "{fault} {}, which RevokedHostKeys names in the ssh config",
            file.display()
        )));
    }
    Ok(())
}

fn revokes(file: &Path, offered: &HostKey) -> Result<bool, String> {
    let data = os::read_file(file).map_err(|error| format!("a file cannot be read ({error})"))?;
    let data = data.ok_or("a file is missing")?;
    let keys: Vec<_> = offered.with_signer().collect();
    if let Some(list) = data.strip_prefix(KRL_MAGIC) {
        return krl_revokes(Wire(list), &keys, offered.certificate.as_ref())
            .ok_or_else(|| "a revocation list is damaged, or of a newer format".to_owned());
    }
    for (index, line) in os::decode_text(data).lines().map(str::trim).enumerate() {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let listed =
            parse_key(line).ok_or_else(|| format!("line {} is not a public key", index + 1))?;
        if keys.iter().any(|key| key.key_data() == listed.key_data()) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A certificate stands for the key in it.
fn parse_key(line: &str) -> Option<PublicKey> {
    let mut words = line.split_whitespace();
    let (kind, blob) = (words.next()?, BASE64_STANDARD.decode(words.next()?).ok()?);
    if kind.contains("-cert-") {
        Some(Certificate::from_bytes(&blob).ok()?.public_key().clone().into())
    } else {
        PublicKey::from_bytes(&blob).ok()
    }
}

/// None if the list is not understood, in whole.
fn krl_revokes(
    mut list: Wire,
    keys: &[PublicKey],
    certificate: Option<&Certificate>,
) -> Option<bool> {
    let blobs = keys.iter().map(|key| key.to_bytes().ok()).collect::<Option<Vec<_>>>()?;
    let (version, _numbers, _reserved, _comment) =
        (list.take(4)?, list.take(24)?, list.string()?, list.string()?);
    if version != 1_u32.to_be_bytes() {
        return None;
    }
    let mut is_revoked = false;
    while !list.0.is_empty() {
        let (kind, section) = (list.take(1)?[0], Wire(list.string()?));
        let names = |spell: fn(&[u8]) -> Vec<u8>| {
            let spellings: Vec<_> = blobs.iter().map(|blob| spell(blob)).collect();
            section.holds(Wire::string, |entry| spellings.iter().any(|spelt| spelt == entry))
        };
        is_revoked |= match kind {
            1 => revokes_certificate(section, certificate, blobs.get(1))?,
            2 => names(<[u8]>::to_vec)?,
            3 => names(|blob| Sha1::digest(blob).to_vec())?,
            // A signature has a second string, and revokes nothing.
            4 => list.string().map(|_| false)?,
            5 => names(|blob| HashAlg::Sha256.digest(blob))?,
            255 => skip_extension(section)?,
            _ => return None,
        };
    }
    Some(is_revoked)
}

fn revokes_certificate(
    mut section: Wire,
    certificate: Option<&Certificate>,
    signer: Option<&Vec<u8>>,
) -> Option<bool> {
    let (authority, _reserved) = (section.string()?, section.string()?);
    let certificate =
        certificate.filter(|_| authority.is_empty() || signer.is_some_and(|key| key == authority));
    // A serial number of 0 means that the authority gave none.
    let serial = certificate.map(Certificate::serial).filter(|&serial| serial != 0);
    let id = certificate.map(|certificate| certificate.key_id().as_bytes());
    let mut is_revoked = false;
    while !section.0.is_empty() {
        let (kind, mut part) = (section.take(1)?[0], Wire(section.string()?));
        is_revoked |= match kind {
            0x20 => part.holds(Wire::number, |listed| Some(listed) == serial)?,
            0x21 => {
                let range = part.number()?..=part.number()?;
                serial.is_some_and(|serial| range.contains(&serial))
            }
            0x22 => {
                let (first, bitmap) = (part.number()?, part.string()?);
                let bit =
                    serial.and_then(|serial| usize::try_from(serial.checked_sub(first)?).ok());
                bit.is_some_and(|bit| {
                    bitmap.iter().nth_back(bit / 8).is_some_and(|byte| byte & (1 << (bit % 8)) != 0)
                })
            }
            0x23 => part.holds(Wire::string, |listed| Some(listed) == id)?,
            0x39 => skip_extension(part)?,
            _ => return None,
        };
    }
    Some(is_revoked)
}

/// No extension is defined, so one that is marked as critical cannot be understood.
fn skip_extension(mut extension: Wire) -> Option<bool> {
    extension.string()?;
    (extension.take(1)? == [0]).then_some(false)
}
