//! Paths as text, reversibly: a byte that is not UTF-8 is spelt as U+EF00 plus its value.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::PathBuf;

const ESCAPES: u32 = 0xEF00;

fn escaped_byte(character: char) -> Option<u8> {
    u8::try_from(u32::from(character).checked_sub(ESCAPES)?).ok().filter(|byte| !byte.is_ascii())
}

/// The text of a path or name.
pub(crate) fn spell(path: &(impl AsRef<OsStr> + ?Sized)) -> Cow<'_, str> {
    let path = path.as_ref();
    if cfg!(windows) {
        return path.to_string_lossy().replace('\\', "/").into();
    }
    let is_plain = |text: &&str| text.is_ascii() || text.chars().all(|c| escaped_byte(c).is_none());
    if let Some(text) = path.to_str().filter(is_plain) {
        return text.into();
    }
    spell_name(path.as_encoded_bytes()).into()
}

/// The text of a name in any filesystem, here or on another machine.
pub fn spell_name(name: &[u8]) -> String {
    let escape = |&byte: &u8| char::from_u32(ESCAPES + u32::from(byte));
    let mut text = String::new();
    for chunk in name.utf8_chunks() {
        for character in chunk.valid().chars() {
            match escaped_byte(character) {
                // A name that really holds one of the escapes has that escaped in turn.
                Some(_) => text.extend(character.to_string().as_bytes().iter().filter_map(escape)),
                None => text.push(character),
            }
        }
        text.extend(chunk.invalid().iter().filter_map(escape));
    }
    text
}

/// The path that [`spell`] spelt so.
pub(crate) fn parse(text: &str) -> PathBuf {
    crate::os::path_from_bytes(parse_name(text))
}

/// The name that [`spell_name`] spelt so.
pub fn parse_name(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match escaped_byte(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}

/// `#[serde(with)]` for paths that need not be UTF-8.
pub(crate) mod as_text {
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&super::spell(path))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        String::deserialize(deserializer).map(|text| super::parse(&text))
    }
}

#[cfg(all(test, unix))]
mod tests {
    #[test]
    fn any_bytes_survive_the_round_trip() {
        let pieces: [&[u8]; 6] = [b"a", b"/", b"\xFF", b"\xEE\xBE\x80", b"\xEE", "é".as_bytes()];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let bytes = (0..6).flat_map(|_| pieces[random.usize(..6)]).copied().collect();
            let path = crate::os::path_from_bytes(bytes);
            assert_eq!(super::parse(&super::spell(&path)).as_os_str(), path.as_os_str());
        }
    }
}
