//! SSH's encodings of strings and numbers (RFC 4251).
//!
//! They serve the two forms that this crate writes itself, and working on plain bytes is shorter than
//! going through the traits of `ssh-encoding`.

use crate::{Error, Result};

/// Each part after its length.
pub(crate) fn strings(parts: &[&[u8]]) -> Vec<u8> {
    parts.iter().flat_map(|part| [&(part.len() as u32).to_be_bytes()[..], part].concat()).collect()
}

/// An unsigned big-endian number as an mpint, which starts with a zero only if its top bit is set.
pub(crate) fn mpint(magnitude: &[u8]) -> Vec<u8> {
    let number = [&[0], magnitude].concat();
    let zeros = number.windows(2).take_while(|two| two[0] == 0 && two[1] < 0x80).count();
    strings(&[&number[zeros..]])
}

pub(crate) fn take_string<'a>(data: &mut &'a [u8]) -> Result<&'a [u8]> {
    let (length, rest) = data.split_first_chunk().ok_or(Error::Damaged)?;
    let (string, rest) =
        rest.split_at_checked(u32::from_be_bytes(*length) as usize).ok_or(Error::Damaged)?;
    *data = rest;
    Ok(string)
}
