//! OpenSSH's own form. It is written here because the `ssh-key` crate pads an ECDSA scalar with zeros,
//! which PuTTY refuses: that is about one P-521 key in four.

use ssh_key::encoding::Encode;
use ssh_key::{Cipher, Kdf, PrivateKey};

use crate::armor::Armor;
use crate::wire::{mpint, strings};
use crate::{Error, OTHER_ALGORITHM, Result, TOO_COSTLY, damaged};

pub(crate) const LABEL: &str = "OPENSSH PRIVATE KEY";
/// As `ssh-keygen` uses.
const BCRYPT_ROUNDS: u32 = 16;
const MAX_BCRYPT_ROUNDS: u32 = 4096;

pub(crate) fn read(data: &[u8], passphrase: Option<&str>) -> Result<PrivateKey> {
    let key = PrivateKey::from_bytes(data).map_err(damaged)?;
    if !key.is_encrypted() {
        return Ok(key);
    } else if matches!(key.kdf(), Kdf::Bcrypt { rounds, .. } if *rounds > MAX_BCRYPT_ROUNDS) {
        return Err(TOO_COSTLY);
    }
    key.decrypt(passphrase.ok_or(Error::Encrypted)?).map_err(|error| match error {
        ssh_key::Error::AlgorithmUnknown | ssh_key::Error::AlgorithmUnsupported { .. } => {
            OTHER_ALGORITHM
        }
        _ => Error::WrongPassphrase,
    })
}

pub(crate) fn write(
    key: &PrivateKey,
    passphrase: Option<&str>,
    [salt, check]: [[u8; 16]; 2],
) -> Result<String> {
    let (public, mut private) =
        (key.public_key().to_bytes().map_err(damaged)?, check[..4].repeat(2));
    match key.key_data().ecdsa() {
        Some(pair) => private.extend([public.clone(), mpint(pair.private_key_bytes())].concat()),
        None => key.key_data().encode(&mut private).map_err(damaged)?,
    }
    private.extend(strings(&[key.comment().as_bytes()]));
    let padding =
        private.len().next_multiple_of(if passphrase.is_some() { 16 } else { 8 }) - private.len();
    private.extend(1..=padding as u8);
    let mut protection = strings(&[b"none", b"none", b""]);
    if let Some(passphrase) = passphrase {
        let kdf = Kdf::Bcrypt { salt: salt.to_vec(), rounds: BCRYPT_ROUNDS };
        let (secret, iv) = kdf.derive_key_and_iv(Cipher::Aes256Ctr, passphrase).map_err(damaged)?;
        Cipher::Aes256Ctr.encrypt(&secret, &iv, &mut private).map_err(damaged)?;
        let options = [strings(&[&salt]), BCRYPT_ROUNDS.to_be_bytes().into()].concat();
        protection = strings(&[b"aes256-ctr", b"bcrypt", &options]);
    }
    let file = [
        &b"openssh-key-v1\0"[..],
        &protection,
        &1_u32.to_be_bytes(),
        &strings(&[&public, &private]),
    ]
    .concat();
    Ok(Armor::new(LABEL, &file).text())
}
