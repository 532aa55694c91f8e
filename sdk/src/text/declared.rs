//! The encoding that a file names in its own first lines.

use super::Charset;

/// How far into a file a declaration may be. A gettext catalogue has a long comment before it.
const HEAD_BYTES: usize = 4096;

/// The legacy charset of an XML declaration, an HTML `meta` element, a CSS `@charset`, a gettext
/// header, or a comment for Python, Ruby, Emacs or Vim in the first two lines.
pub(super) fn charset_in(bytes: &[u8]) -> Option<Charset> {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(HEAD_BYTES)]).to_ascii_lowercase();
    let label = if let Some(rest) = head.strip_prefix("<?xml ") {
        value_after(rest.split("?>").next()?, "encoding")
    } else if head.starts_with("@charset \"") {
        head.split('"').nth(1)
    } else if head.trim_start().starts_with("<!doctype") || head.trim_start().starts_with("<html") {
        let mut elements = head.split("<meta ").skip(1).filter_map(|rest| rest.split('>').next());
        elements.find_map(|element| value_after(element, "charset"))
    } else {
        in_comment(&head).or_else(|| in_catalogue(&head))
    };
    Charset::named(label?).ok().filter(|charset| !charset.is_utf8() && !charset.is_wide())
}

fn in_comment(head: &str) -> Option<&str> {
    let lines = head.lines().take(2);
    let mut comments = lines.filter(|line| line.starts_with('#') || line.contains("-*-"));
    comments.find_map(|line| value_after(line, "coding"))
}

fn in_catalogue(head: &str) -> Option<&str> {
    let mut header = head.lines().skip_while(|line| *line != "msgid \"\"");
    value_after(header.find(|line| line.starts_with("\"content-type:"))?, "charset")
}

/// The name that follows `key` and a colon or an equals sign.
fn value_after<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let rest = text.split_once(key)?.1.trim_start().strip_prefix([':', '='])?;
    let is_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    rest.trim_start_matches([' ', '"', '\'']).split(|c| !is_name(c)).next()
}
