//! The syntax of git's configuration files, as git-config(1) gives it.

/// One `key = value` line.
#[derive(Debug, Clone, PartialEq)]
pub struct Setting {
    /// `section.key` in lower case, without the subsection.
    pub name: String,
    /// The quoted part of the section's header.
    pub subsection: Option<Vec<u8>>,
    /// A key without a value has `true`.
    pub value: Vec<u8>,
}

/// The settings of a file whose lines end in LF, up to the first mistake.
pub(super) fn settings(mut rest: &[u8]) -> impl Iterator<Item = Setting> {
    let (mut section, mut subsection) = (String::new(), None);
    std::iter::from_fn(move || {
        loop {
            rest = rest.trim_ascii_start();
            match *rest.first()? {
                b'#' | b';' => {
                    take_while(&mut rest, |byte| byte != b'\n');
                }
                b'[' => (section, subsection) = header(&mut rest)?,
                first if first.is_ascii_alphabetic() => {
                    let name = format!("{section}.{}", word(&mut rest));
                    let value = value(&mut rest)?;
                    return Some(Setting { name, subsection: subsection.clone(), value });
                }
                _ => return None,
            }
        }
    })
}

fn take(rest: &mut &[u8]) -> Option<u8> {
    rest.split_off_first().copied()
}

fn take_while<'a>(rest: &mut &'a [u8], wanted: impl Fn(u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().take_while(|byte| wanted(**byte)).count());
    taken
}

/// A name in lower case. The blanks after it are taken too.
fn word(rest: &mut &[u8]) -> String {
    let word = take_while(rest, |byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
    take_while(rest, |byte| b" \t".contains(&byte));
    String::from_utf8_lossy(word).to_ascii_lowercase()
}

/// `[section]` or `[section "subsection"]`.
fn header(rest: &mut &[u8]) -> Option<(String, Option<Vec<u8>>)> {
    take(rest)?;
    let section = word(rest);
    match take(rest)? {
        b']' => return Some((section, None)),
        b'"' => {}
        _ => return None,
    }
    let mut subsection = Vec::new();
    loop {
        match take(rest)? {
            b'"' => return (take(rest)? == b']').then_some((section, Some(subsection))),
            b'\n' => return None,
            b'\\' => subsection.push(take(rest)?),
            byte => subsection.push(byte),
        }
    }
}

/// What follows a key, to the end of its line.
fn value(rest: &mut &[u8]) -> Option<Vec<u8>> {
    match take(rest) {
        None | Some(b'\n') => return Some(b"true".to_vec()),
        Some(b'=') => {}
        Some(_) => return None,
    }
    // Blanks outside quotes count only if something follows them.
    let (mut value, mut length, mut is_quoted) = (Vec::new(), 0, false);
    loop {
        match take(rest) {
            None | Some(b'\n') if is_quoted => return None,
            None | Some(b'\n') => break,
            Some(b'#' | b';') if !is_quoted => {
                take_while(rest, |byte| byte != b'\n');
                break;
            }
            Some(blank @ (b' ' | b'\t')) if !is_quoted => {
                value.extend((length > 0).then_some(blank));
                continue;
            }
            Some(b'"') => is_quoted = !is_quoted,
            Some(b'\\') => match take(rest) {
                None | Some(b'\n') => {}
                Some(b'n') => value.push(b'\n'),
                Some(b't') => value.push(b'\t'),
                Some(b'b') => value.push(8),
                Some(byte @ (b'\\' | b'"')) => value.push(byte),
                Some(_) => return None,
            },
            Some(byte) => value.push(byte),
        }
        length = value.len();
    }
    value.truncate(length);
    Some(value)
}
