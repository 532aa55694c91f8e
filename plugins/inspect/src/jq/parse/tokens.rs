//! Cutting a filter into tokens.

/// The operators of more than one character, each before those that it starts with.
const OPERATORS: [&str; 14] =
    ["?//", "//=", "//", "==", "!=", "<=", ">=", "|=", "+=", "-=", "*=", "/=", "%=", ".."];

/// `text` without the spaces and comments at its start.
pub fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_ascii_start();
        let mut is_comment = text.starts_with('#');
        if !is_comment {
            return text;
        }
        // A comment goes on after an odd number of backslashes.
        while is_comment {
            let (line, rest) = text.split_once('\n').unwrap_or((text, ""));
            let line = line.strip_suffix('\r').unwrap_or(line);
            is_comment = (line.len() - line.trim_end_matches('\\').len()) % 2 == 1;
            text = rest;
        }
    }
}

/// The token that `text` starts with, which is empty at the end. Of a string, it is only the quote.
pub fn first(text: &str) -> &str {
    let bytes = text.as_bytes();
    let run = |from: usize, is_part: fn(&u8) -> bool| {
        from + bytes[from..].iter().take_while(|it| is_part(it)).count()
    };
    let length = match bytes {
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..]
        | [b'.' | b'$' | b'@', b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
            run(1, |it| it.is_ascii_alphanumeric() || *it == b'_')
        }
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            let whole = run(0, u8::is_ascii_digit);
            let end = if text[whole..].starts_with('.') {
                run(whole + 1, u8::is_ascii_digit)
            } else {
                whole
            };
            match bytes[end..] {
                [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => {
                    run(end + 2, u8::is_ascii_digit)
                }
                _ => end,
            }
        }
        _ => match OPERATORS.iter().find(|operator| text.starts_with(**operator)) {
            Some(operator) => operator.len(),
            None => text.ceil_char_boundary(1),
        },
    };
    &text[..length]
}

pub fn is_word(token: &str) -> bool {
    token.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_')
}

/// The name after `mark`, if the token is of that kind, as `.key`, `$variable` and `@format` are.
pub fn name_after(mark: char, token: &str) -> Option<&str> {
    token.strip_prefix(mark).filter(|name| is_word(name))
}

/// The character that an escape in a string stands for, and the text after it.
pub fn escape(text: &str) -> Option<(char, &str)> {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let character = match text.strip_prefix('\\')?.chars().next()? {
        'u' => {
            let units = [Some(unit(text)?), unit(&text[6..])];
            let character = char::decode_utf16(units.into_iter().flatten()).next()?;
            let character = character.unwrap_or(char::REPLACEMENT_CHARACTER);
            return Some((character, &text[6 * character.len_utf16()..]));
        }
        'b' => '\u{8}',
        'f' => '\u{c}',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        mark @ ('"' | '\\' | '/') => mark,
        _ => return None,
    };
    Some((character, &text[2..]))
}
