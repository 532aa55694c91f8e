//! The hash by which a caller says which version of a file it has seen.

use sha2::{Digest, Sha256};

use crate::{Result, bail, context};

const SHOWN_DIGITS: usize = 12;
const FEWEST_DIGITS: usize = 8;

/// The start of the SHA-256 of `bytes`.
pub fn hash(bytes: &[u8]) -> String {
    sha256(bytes)[..SHOWN_DIGITS].to_owned()
}

/// Fails unless `expected` is the [`hash`] of `bytes`, or more of the same SHA-256.
pub fn check_hash(path: &str, bytes: &[u8], expected: &str) -> Result<()> {
    let digits = expected.trim().rsplit([':', '=']).next().unwrap_or_default();
    if digits.len() < FEWEST_DIGITS || !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        bail!("expected_hash `{expected}` is not a hash; pass the one from the footer of `read`");
    }
    if !sha256(bytes).starts_with(&digits.to_ascii_lowercase()) {
        bail!(
            "{path} has changed: its hash no longer matches expected_hash {expected}; read it again"
        );
    }
    Ok(())
}

fn sha256(bytes: &[u8]) -> String {
    /// The host holds a copy of what it hashes.
    const MOST_FOR_HOST: usize = 16 << 20;
    if cfg!(target_family = "wasm") && bytes.len() <= MOST_FOR_HOST {
        hex::encode(context::sha256(bytes))
    } else {
        hex::encode(Sha256::digest(bytes))
    }
}
