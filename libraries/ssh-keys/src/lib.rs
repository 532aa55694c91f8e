//! Private keys in OpenSSH, PEM, PKCS#8 and PuTTY form. No I/O.
//!
//! The `ssh_key` tool converts with this, and the host reads login keys with it, so the two accept
//! the same files.
#![forbid(unsafe_code)]

mod armor;
mod der;
mod openssh;
mod ppk;
mod wire;

use armor::Armor;
pub use ssh_key::{self, PrivateKey, PublicKey};

/// No key file is larger.
pub const MAX_FILE_BYTES: usize = 1 << 20;

/// The form of a key file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// `BEGIN OPENSSH PRIVATE KEY`.
    OpenSsh,
    /// `BEGIN RSA PRIVATE KEY` or `BEGIN EC PRIVATE KEY`.
    Pem,
    /// `BEGIN PRIVATE KEY` or `BEGIN ENCRYPTED PRIVATE KEY`.
    Pkcs8,
    /// PuTTY's. Versions 2 and 3 are read, and 3 is written.
    Ppk,
}

/// Why a key cannot be read or written. No message holds any of the file.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// It needs a passphrase.
    #[error("the key is encrypted, and no passphrase was given")]
    Encrypted,
    /// It does not decrypt.
    #[error("the passphrase is wrong")]
    WrongPassphrase,
    /// It is the other half.
    #[error("this is a public key; name the private one")]
    Public,
    /// It is something else.
    #[error("this is not a private key in OpenSSH, PEM, PKCS#8 or PPK form")]
    NotAKey,
    /// It starts as a key does.
    #[error("the key is damaged or cut short")]
    Damaged,
    /// It is of a kind that is not handled.
    #[error("{0}")]
    Unsupported(&'static str),
}

type Result<T> = std::result::Result<T, Error>;

const OTHER_ALGORITHM: Error =
    Error::Unsupported("only Ed25519, ECDSA (NIST curves) and RSA keys are supported");

/// A file states what its passphrase costs to check, and nothing interrupts that work in the host.
const TOO_COSTLY: Error = Error::Unsupported(
    "the key asks for over 256 MiB, or too many rounds, to check its passphrase",
);

fn damaged<E>(_: E) -> Error {
    Error::Damaged
}

/// The file's lines, whichever editor or shell saved it.
fn lines(file: &[u8]) -> Result<Vec<Vec<u8>>> {
    if file.len() > MAX_FILE_BYTES {
        return Err(Error::NotAKey);
    }
    // Key files are ASCII, so UTF-16 is that with NULs in between.
    let text: Vec<u8> = file.iter().copied().filter(|&byte| byte != 0).collect();
    let marks: [&[u8]; 3] = [b"\xEF\xBB\xBF", b"\xFF\xFE", b"\xFE\xFF"];
    let text = marks.iter().find_map(|mark| text.strip_prefix(*mark)).unwrap_or(&text);
    let lines = text.split(|byte| b"\r\n\x1A".contains(byte));
    let lines = lines.filter(|line| !line.trim_ascii().is_empty());
    Ok(lines.map(|line| line.trim_ascii_start().to_vec()).collect())
}

/// Reads a private key. A passphrase that it does not need is ignored.
pub fn read(file: &[u8], passphrase: Option<&str>) -> Result<(PrivateKey, Format)> {
    let (lines, passphrase) =
        (lines(file)?, passphrase.filter(|passphrase| !passphrase.is_empty()));
    if ppk::is_ppk(&lines) {
        return Ok((ppk::read(&lines, passphrase)?, Format::Ppk));
    }
    let Some(armor) = Armor::find(&lines)? else {
        let is_public =
            public_part(file).is_some() || String::from_utf8_lossy(file).contains("PUBLIC KEY");
        return Err(if is_public { Error::Public } else { Error::NotAKey });
    };
    if armor.label != openssh::LABEL {
        return der::read(armor, passphrase);
    }
    Ok((openssh::read(&armor.data, passphrase)?, Format::OpenSsh))
}

/// The public key of a `.pub` file, or of a private key whose form shows it without the passphrase.
pub fn public_part(file: &[u8]) -> Option<PublicKey> {
    let lines = lines(file).ok()?;
    if ppk::is_ppk(&lines) {
        return ppk::public_part(&lines);
    }
    match Armor::find(&lines).ok()? {
        Some(armor) => Some(PrivateKey::from_bytes(&armor.data).ok()?.public_key().clone()),
        None => PublicKey::from_openssh(&String::from_utf8_lossy(lines.first()?)).ok(),
    }
}

/// Writes a key, encrypted if there is a passphrase. `random` must come from a secure generator.
pub fn write(
    key: &PrivateKey,
    format: Format,
    passphrase: Option<&str>,
    random: [[u8; 16]; 2],
) -> Result<String> {
    let passphrase = passphrase.filter(|passphrase| !passphrase.is_empty());
    match format {
        Format::OpenSsh => openssh::write(key, passphrase, random),
        Format::Pem => der::write_pem(key, passphrase, random[0]),
        Format::Pkcs8 => der::write_pkcs8(key, passphrase, random),
        Format::Ppk => ppk::write(key, passphrase, random),
    }
}
