//! Configuration files as editors and shells save them.

/// Decodes UTF-8, or UTF-16 (which Windows PowerShell's `>` writes), with or without a byte order
/// mark, and makes every line end LF. On failure, gives the number of the line that is not text.
pub fn decode_saved_text(bytes: &[u8]) -> Result<String, usize> {
    let text = match bytes {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, ..] => decode_utf16(bytes, u16::from_le_bytes)?,
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, ..] => decode_utf16(bytes, u16::from_be_bytes)?,
        _ => match str::from_utf8(bytes) {
            Ok(text) => text.to_owned(),
            Err(error) => return Err(line_at_end(&bytes[..error.valid_up_to()])),
        },
    };
    // Old DOS editors end a file with Ctrl-Z.
    let text = text.trim_start_matches('\u{FEFF}').trim_end_matches('\u{1A}');
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, usize> {
    let (pairs, odd) = bytes.as_chunks::<2>();
    let mut text = String::new();
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(decoded.map_err(|_| line_at_end(text.as_bytes()))?);
    }
    if odd.is_empty() { Ok(text) } else { Err(line_at_end(text.as_bytes())) }
}

/// The number of the line on which `text` ends.
fn line_at_end(text: &[u8]) -> usize {
    text.iter().filter(|&&byte| byte == b'\n').count() + 1
}
