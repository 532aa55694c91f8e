//! The ASN.1 forms: PKCS#1 and SEC1, which together are "PEM", and PKCS#8.

use pkcs8::pkcs5::pbes2::Kdf;
use pkcs8::{
    AssociatedOid, DecodePrivateKey, EncodePrivateKey, EncryptedPrivateKeyInfoRef,
    ObjectIdentifier, PrivateKeyInfoRef,
};
use rsa::pkcs1::{DecodeRsaPrivateKey, EncodeRsaPrivateKey};
use ssh_key::private::{EcdsaKeypair, Ed25519Keypair, KeypairData};
use ssh_key::{EcdsaCurve, PrivateKey};

use crate::armor::Armor;
use crate::{Error, Format, OTHER_ALGORITHM, Result, TOO_COSTLY, damaged};

const RSA: &str = "RSA PRIVATE KEY";
const EC: &str = "EC PRIVATE KEY";
const PLAIN: &str = "PRIVATE KEY";
const ENCRYPTED: &str = "ENCRYPTED PRIVATE KEY";

const CURVES: [EcdsaCurve; 3] = [EcdsaCurve::NistP256, EcdsaCurve::NistP384, EcdsaCurve::NistP521];
const ED25519: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.101.112");
/// What stands before the seed in RFC 8410's first form, the one that every OpenSSL reads.
const ED25519_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
const PBKDF2_ROUNDS: u32 = 600_000;
const MAX_PBKDF2_ROUNDS: u32 = 10_000_000;
const MAX_SCRYPT_BYTES: u128 = 256 << 20;

/// Evaluates `$body` with `$key` as the curve's secret key type and `$pair` as its keypair variant.
macro_rules! on_curve {
    ($curve:expr, |$key:ident, $pair:ident| $body:expr) => {
        match $curve {
            EcdsaCurve::NistP256 => on_curve!(@one p256, NistP256, $key, $pair, $body),
            EcdsaCurve::NistP384 => on_curve!(@one p384, NistP384, $key, $pair, $body),
            EcdsaCurve::NistP521 => on_curve!(@one p521, NistP521, $key, $pair, $body),
        }
    };
    (@one $module:ident, $variant:ident, $key:ident, $pair:ident, $body:expr) => {{
        type $key = $module::SecretKey;
        let $pair = |key: $key| {
            KeypairData::Ecdsa(EcdsaKeypair::$variant { public: key.public_key().into(), private: key.into() })
        };
        $body
    }};
}

/// The keypair of a big-endian scalar.
pub(crate) fn ecdsa_pair(curve: EcdsaCurve, scalar: &[u8]) -> Result<KeypairData> {
    let scalar = &scalar[scalar.iter().take_while(|&&byte| byte == 0).count()..];
    on_curve!(curve, |Key, pair| Key::from_slice(scalar).map(pair).map_err(damaged))
}

fn rsa_pair(key: &rsa::PrivateKey) -> Result<KeypairData> {
    key.try_into().map(KeypairData::Rsa).map_err(damaged)
}

pub(crate) fn read(mut armor: Armor, passphrase: Option<&str>) -> Result<(PrivateKey, Format)> {
    let was_encrypted = armor.decrypt(passphrase)? || armor.label == ENCRYPTED;
    let data = &armor.data[..];
    let (pair, format) = match &*armor.label {
        RSA => (
            rsa::PrivateKey::from_pkcs1_der(data).map_err(damaged).and_then(|key| rsa_pair(&key)),
            Format::Pem,
        ),
        EC => (read_sec1(data, was_encrypted), Format::Pem),
        PLAIN => (read_pkcs8(data), Format::Pkcs8),
        ENCRYPTED => {
            let unread = Error::Unsupported(
                "the key is damaged, or encrypted with other than PBES2 and AES",
            );
            let sealed = EncryptedPrivateKeyInfoRef::try_from(data).map_err(|_| unread)?;
            if let Some(scheme) = sealed.encryption_algorithm.pbes2() {
                check_cost(&scheme.kdf)?;
            }
            let plain = sealed.decrypt(passphrase.ok_or(Error::Encrypted)?).map_err(|error| match error {
                pkcs8::Error::EncryptedPrivateKey(pkcs8::pkcs5::Error::UnsupportedAlgorithm { .. }) => {
                    Error::Unsupported("the key's encryption rests on SHA-1; encrypt it again with `openssl pkcs8 -topk8`")
                }
                _ => Error::WrongPassphrase,
            })?;
            (read_pkcs8(plain.as_bytes()), Format::Pkcs8)
        }
        _ => return Err(OTHER_ALGORITHM),
    };
    // A wrong passphrase now and then leaves valid padding.
    let pair = pair.map_err(|error| {
        if was_encrypted && error == Error::Damaged { Error::WrongPassphrase } else { error }
    });
    Ok((PrivateKey::new(pair?, "").map_err(damaged)?, format))
}

fn check_cost(kdf: &Kdf) -> Result<()> {
    match kdf {
        Kdf::Pbkdf2(cost) if cost.iteration_count <= MAX_PBKDF2_ROUNDS => Ok(()),
        // `pkcs5` panics on this.
        Kdf::Scrypt(cost) if cost.cost_parameter == 0 => Err(Error::Damaged),
        Kdf::Scrypt(cost) => {
            let block = 128 * u128::from(cost.block_size);
            let bytes = block * u128::from(cost.cost_parameter) * u128::from(cost.parallelization);
            if bytes <= MAX_SCRYPT_BYTES { Ok(()) } else { Err(TOO_COSTLY) }
        }
        _ => Err(TOO_COSTLY),
    }
}

/// Not `from_sec1_der`, which refuses the zero that PuTTY puts before a scalar whose top bit is set.
fn read_sec1(data: &[u8], was_encrypted: bool) -> Result<KeypairData> {
    let unread = Error::Unsupported(
        "the EC key is damaged, or does not name the curve P-256, P-384 or P-521",
    );
    let key = sec1::EcPrivateKey::try_from(data)
        .map_err(|_| if was_encrypted { Error::Damaged } else { unread.clone() })?;
    let named = key.parameters.and_then(|parameters| parameters.named_curve());
    let oids = [p256::NistP256::OID, p384::NistP384::OID, p521::NistP521::OID];
    let index = oids.iter().position(|&oid| Some(oid) == named).ok_or(unread)?;
    ecdsa_pair(CURVES[index], key.private_key)
}

fn read_pkcs8(data: &[u8]) -> Result<KeypairData> {
    let info = PrivateKeyInfoRef::try_from(data).map_err(damaged)?;
    if info.algorithm.oid == ED25519 {
        let seed = info.private_key.as_bytes().strip_prefix(b"\x04\x20").ok_or(Error::Damaged)?;
        Ok(KeypairData::Ed25519(Ed25519Keypair::from_seed(seed.try_into().map_err(damaged)?)))
    } else if info.algorithm.oid == rsa::pkcs1::ALGORITHM_OID {
        rsa_pair(&rsa::PrivateKey::from_pkcs8_der(data).map_err(damaged)?)
    } else {
        let parse = |curve| on_curve!(curve, |Key, pair| Key::from_pkcs8_der(data).ok().map(pair));
        CURVES.into_iter().find_map(parse).ok_or(OTHER_ALGORITHM)
    }
}

pub(crate) fn write_pem(
    key: &PrivateKey,
    passphrase: Option<&str>,
    iv: [u8; 16],
) -> Result<String> {
    let mut armor = match key.key_data() {
        KeypairData::Rsa(pair) => {
            let key = rsa::PrivateKey::try_from(pair).map_err(damaged)?;
            Armor::new(RSA, key.to_pkcs1_der().map_err(damaged)?.as_bytes())
        }
        KeypairData::Ecdsa(pair) => on_curve!(pair.curve(), |Key, _pair| {
            let key = Key::from_slice(pair.private_key_bytes()).map_err(damaged)?;
            Armor::new(EC, &key.to_sec1_der().map_err(damaged)?)
        }),
        KeypairData::Ed25519(_) => {
            return Err(Error::Unsupported("Ed25519 keys have no pem form; use pkcs8 or openssh"));
        }
        _ => return Err(OTHER_ALGORITHM),
    };
    if let Some(passphrase) = passphrase {
        armor.encrypt(passphrase, iv)?;
    }
    Ok(armor.text())
}

pub(crate) fn write_pkcs8(
    key: &PrivateKey,
    passphrase: Option<&str>,
    [salt, iv]: [[u8; 16]; 2],
) -> Result<String> {
    let plain = match key.key_data() {
        KeypairData::Rsa(pair) => rsa::PrivateKey::try_from(pair)
            .map_err(damaged)?
            .to_pkcs8_der()
            .map_err(damaged)?
            .as_bytes()
            .to_vec(),
        KeypairData::Ecdsa(pair) => on_curve!(pair.curve(), |Key, _pair| {
            let key = Key::from_slice(pair.private_key_bytes()).map_err(damaged)?;
            key.to_pkcs8_der().map_err(damaged)?.as_bytes().to_vec()
        }),
        KeypairData::Ed25519(pair) => [ED25519_PREFIX, &pair.private.to_bytes()].concat(),
        _ => return Err(OTHER_ALGORITHM),
    };
    let Some(passphrase) = passphrase else { return Ok(Armor::new(PLAIN, &plain).text()) };
    let scheme =
        pkcs8::pkcs5::pbes2::Parameters::generate_pbkdf2_sha256_aes256cbc(PBKDF2_ROUNDS, &salt, iv);
    let info = PrivateKeyInfoRef::try_from(&plain[..]).map_err(damaged)?;
    let sealed = info.encrypt_with_params(scheme.map_err(damaged)?, passphrase).map_err(damaged)?;
    Ok(Armor::new(ENCRYPTED, sealed.as_bytes()).text())
}
