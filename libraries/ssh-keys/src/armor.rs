//! The text round a key (RFC 7468), and OpenSSL's traditional encryption of it (RFC 1421).
//!
//! The `pem-rfc7468` crate refuses the headers of an encrypted key, so the text is read here.

use aes::{Aes128, Aes192, Aes256};
use base64::prelude::{BASE64_STANDARD, Engine};
use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockCipherDecrypt, BlockModeDecrypt, BlockModeEncrypt, KeyInit, KeyIvInit};

use crate::{Error, Result, damaged};

pub(crate) struct Armor {
    pub label: String,
    /// The `DEK-Info` header: a cipher's name and its IV.
    encryption: Option<String>,
    pub data: Vec<u8>,
}

/// Base64 in lines of 64 characters.
pub(crate) fn wrap(data: &[u8]) -> String {
    data.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n").collect()
}

impl Armor {
    pub fn new(label: &str, data: &[u8]) -> Self {
        Self { label: label.to_owned(), encryption: None, data: data.to_vec() }
    }

    /// The first private key. Certificates and curve parameters may stand before it.
    pub fn find(lines: &[Vec<u8>]) -> Result<Option<Self>> {
        let mut lines = lines.iter().map(|line| String::from_utf8_lossy(line.trim_ascii()));
        let label = lines.find_map(|line| {
            let label = line.strip_prefix("-----BEGIN ")?.strip_suffix("-----")?;
            label.ends_with("PRIVATE KEY").then(|| label.to_owned())
        });
        let Some(label) = label else { return Ok(None) };
        let (mut body, mut encryption) = (String::new(), None);
        for line in lines {
            match line.split_once(':') {
                _ if line.starts_with("-----END ") => {
                    return Ok(Some(Self {
                        label,
                        encryption,
                        data: BASE64_STANDARD.decode(body).map_err(damaged)?,
                    }));
                }
                Some(("DEK-Info", value)) => encryption = Some(value.trim().to_owned()),
                Some(_) => {}
                None => body += &line,
            }
        }
        Err(Error::Damaged)
    }

    /// Undoes the traditional encryption, and says whether there was any.
    pub fn decrypt(&mut self, passphrase: Option<&str>) -> Result<bool> {
        let Some(encryption) = self.encryption.take() else { return Ok(false) };
        let (cipher, iv) = encryption.split_once(',').ok_or(Error::Damaged)?;
        let iv = hex::decode(iv.trim()).map_err(damaged)?;
        let key = derive(passphrase.ok_or(Error::Encrypted)?, iv.get(..8).ok_or(Error::Damaged)?);
        let length = match cipher {
            "AES-128-CBC" => decrypt::<Aes128>(&key[..16], &iv, &mut self.data),
            "AES-192-CBC" => decrypt::<Aes192>(&key[..24], &iv, &mut self.data),
            "AES-256-CBC" => decrypt::<Aes256>(&key, &iv, &mut self.data),
            "DES-EDE3-CBC" => decrypt::<des::TdesEde3>(&key[..24], &iv, &mut self.data),
            _ => Err(Error::Unsupported("a PEM key must be encrypted with AES-CBC or triple DES")),
        };
        self.data.truncate(length?);
        Ok(true)
    }

    /// AES-128 is the strongest cipher that PuTTY reads in this form.
    pub fn encrypt(&mut self, passphrase: &str, iv: [u8; 16]) -> Result<()> {
        let (key, length) = (derive(passphrase, &iv[..8]), self.data.len());
        self.data.resize(length / 16 * 16 + 16, 0);
        let cipher = cbc::Encryptor::<Aes128>::new_from_slices(&key[..16], &iv).map_err(damaged)?;
        cipher.encrypt_padded::<Pkcs7>(&mut self.data, length).map_err(damaged)?;
        self.encryption = Some(format!("AES-128-CBC,{}", hex::encode_upper(iv)));
        Ok(())
    }

    pub fn text(&self) -> String {
        let Self { label, encryption, data } = self;
        let headers =
            encryption.as_ref().map(|info| format!("Proc-Type: 4,ENCRYPTED\nDEK-Info: {info}\n\n"));
        format!(
            "-----BEGIN {label}-----\n{}{}-----END {label}-----\n",
            headers.unwrap_or_default(),
            wrap(data)
        )
    }
}

/// 32 bytes of OpenSSL's `EVP_BytesToKey`, with MD5 and one round.
fn derive(passphrase: &str, salt: &[u8]) -> Vec<u8> {
    let first = md5::compute([passphrase.as_bytes(), salt].concat()).0;
    [first, md5::compute([&first, passphrase.as_bytes(), salt].concat()).0].concat()
}

fn decrypt<C: BlockCipherDecrypt + KeyInit>(
    key: &[u8],
    iv: &[u8],
    data: &mut [u8],
) -> Result<usize> {
    let cipher = cbc::Decryptor::<C>::new_from_slices(key, iv).map_err(damaged)?;
    cipher.decrypt_padded::<Pkcs7>(data).map(<[u8]>::len).map_err(|_| Error::WrongPassphrase)
}
