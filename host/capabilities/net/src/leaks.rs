//! Finding credentials in data that is about to leave.
//!
//! This stops accidents and plain prompt injection. A plugin that sets out to hide a secret can encode
//! it in a way that is not tried here; only a narrow grant stops that.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

/// Prefixes, the fewest characters that follow them, and what such a token is.
const TOKENS: &[(&[&str], usize, &str)] = &[
    (&["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], 30, "a GitHub token"),
    (&["github_pat_"], 22, "a GitHub token"),
    (&["glpat-", "glrt-", "gldt-"], 20, "a GitLab token"),
    (&["ATBB", "ATATT3", "ATCTT3"], 28, "an Atlassian token"),
    (&["AIza"], 35, "a Google API key"),
    (&["ya29."], 30, "a Google access token"),
    (&["GOCSPX-"], 24, "a Google client secret"),
    (&["dop_v1_", "doo_v1_"], 60, "a DigitalOcean token"),
    (&["xoxb-", "xoxp-", "xoxa-", "xoxs-"], 20, "a Slack token"),
    (&["sk_live_", "rk_live_"], 20, "a Stripe key"),
    (&["sk-ant-", "sk-proj-"], 30, "a model provider's API key"),
    (&["npm_"], 36, "an npm token"),
    (&["pypi-AgE"], 40, "a PyPI token"),
];

/// The shortest run of base64 that is decoded.
const MIN_BASE64: usize = 24;

/// What kind of credential the data holds, as it is or percent-encoded, JSON-escaped or in base64.
pub(crate) fn find(data: &[u8]) -> Option<&'static str> {
    let text = String::from_utf8_lossy(data);
    let unescaped = text.replace("\\r", "\r").replace("\\n", "\n").replace("\\/", "/");
    let form = unescaped.replace('+', " ");
    let decoded = percent_encoding::percent_decode_str(&form).decode_utf8_lossy();
    let mut views = vec![&*text, &unescaped, &decoded];
    views.dedup();
    views.into_iter().find_map(|view| in_text(view).or_else(|| in_base64(view)))
}

fn in_text(text: &str) -> Option<&'static str> {
    let token = || {
        let is_there = |prefix, least| words_after(text, prefix).any(|word| is_token(word, least));
        let mut known = TOKENS.iter();
        known
            .find(|(prefixes, least, _)| prefixes.iter().any(|prefix| is_there(prefix, *least)))
            .map(|found| found.2)
    };
    let private_key = has_private_key(text).then_some("a private key");
    private_key
        .or_else(token)
        .or_else(|| has_cloud_key(text).then_some("a cloud access key"))
        .or_else(|| has_environment(text).then_some("what looks like a .env file"))
}

fn is_base64(character: char) -> bool {
    character.is_ascii_alphanumeric() || "+/".contains(character)
}

fn in_base64(text: &str) -> Option<&'static str> {
    // `base64` wraps its output.
    let joined = text.replace(['\r', '\n'], "");
    let runs =
        joined.split(|character| !is_base64(character)).filter(|run| run.len() >= MIN_BASE64);
    // What stands before the encoded text may be of the same alphabet, so each alignment is tried.
    runs.flat_map(|run| (0..4).map(move |skip| &run[skip..])).find_map(|run| {
        let whole = BASE64_STANDARD_NO_PAD.decode(run);
        let bytes =
            whole.or_else(|_| BASE64_STANDARD_NO_PAD.decode(&run[..run.len() / 4 * 4])).ok()?;
        // That prefix decodes to noise, which must not run into the first line.
        let plain = |byte: u8| {
            if byte == b' ' || byte.is_ascii_graphic() { char::from(byte) } else { '\n' }
        };
        in_text(&bytes.into_iter().map(plain).collect::<String>())
    })
}

/// What follows each place where `prefix` starts a word.
fn words_after<'a>(text: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    let starts_word = |at: usize| {
        !text[..at].ends_with(|before: char| before.is_ascii_alphanumeric() || before == '+')
    };
    text.match_indices(prefix)
        .filter(move |(at, _)| starts_word(*at))
        .map(|(at, _)| &text[at + prefix.len()..])
}

/// Snake-case names such as `npm_package_config_...` are not tokens.
fn is_token(rest: &str, least: usize) -> bool {
    let start = rest.as_bytes().get(..least).unwrap_or_default();
    let separators = start.iter().filter(|byte| b"-_".contains(byte)).count();
    let is_words = separators > 2
        && !start.iter().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
    !start.is_empty()
        && !is_words
        && start.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte))
}

/// A header alone is prose about keys; a key has its body too.
fn has_private_key(text: &str) -> bool {
    ["PRIVATE KEY-----", "PRIVATE KEY BLOCK-----", "Private-Lines:"].iter().any(|header| {
        text.match_indices(header).any(|(at, _)| {
            let near = &text[at..text.floor_char_boundary(at + 400)];
            near.split(|character| !is_base64(character)).any(|run| run.len() >= 16)
        })
    })
}

fn has_cloud_key(text: &str) -> bool {
    // A signed URL or header names the key's id beside a signature, and gives nothing away.
    let is_signed = ["X-Amz-Signature=", "AWS4-HMAC-SHA256", "&Signature="]
        .iter()
        .any(|mark| text.contains(mark));
    let is_id = |rest: &str| {
        let word = rest.bytes().take(17).take_while(u8::is_ascii_alphanumeric);
        word.clone().count() == 16 && !word.clone().any(|byte| byte.is_ascii_lowercase())
    };
    let has_value = |rest: &str| {
        let value = rest.trim_start_matches([' ', '=', ':', '"', '\'', '\\']);
        value.chars().take(40).take_while(|&character| is_base64(character)).count() == 40
    };
    let names = ["aws_secret_access_key", "AWS_SECRET_ACCESS_KEY", "SecretAccessKey", "AccountKey"];
    !is_signed && ["AKIA", "ASIA"].iter().any(|prefix| words_after(text, prefix).any(is_id))
        || names.iter().any(|name| words_after(text, name).any(has_value))
}

/// Two or more lines of `NAME=value`, of which one looks secret.
fn has_environment(text: &str) -> bool {
    let (mut count, mut has_secret) = (0, false);
    for (name, value) in text.lines().filter_map(assignment) {
        let is_secret = |word: &str| {
            ["KEY", "SECRET", "TOKEN", "PASSWORD", "PASSWD", "CREDENTIALS"]
                .iter()
                .any(|end| word.ends_with(end))
                || ["PASS", "DSN"].contains(&word)
        };
        let authority = value.split_once("://").and_then(|(_, rest)| rest.split_once('@'));
        count += 1;
        has_secret |= name.split('_').any(is_secret)
            || authority.is_some_and(|(login, _)| login.contains(':'));
    }
    count >= 2 && has_secret
}

fn assignment(line: &str) -> Option<(&str, &str)> {
    // Nothing below may pass over the line's end once for each `=`: that would take quadratic time.
    let line = line.trim_end();
    line.match_indices('=').find_map(|(at, _)| {
        let is_name = |character: char| {
            character.is_ascii_uppercase() || character.is_ascii_digit() || character == '_'
        };
        let before = line[..at].trim_end_matches(is_name);
        let (name, value) = (&line[before.len()..at], line[at + 1..].trim_start());
        let stands_alone = before.is_empty() || before.ends_with([' ', '\t', '"', '\'', '=']);
        let has_value = !value.trim_start_matches(['"', '\'']).is_empty()
            && !value.starts_with(['$', '<', '=']);
        (stands_alone && has_value && name.starts_with(|first: char| first.is_ascii_uppercase()))
            .then_some((name, value))
    })
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

    use super::find;

    #[test]
    fn finds_each_kind_in_each_encoding() {
        // Put together here, so that secret scanners pass over this file.
        let body = "Qx7".repeat(14);
        let cases = [
            (format!("-----BEGIN OPENSSH {} KEY-----\n{body}\n", "PRIVATE"), "a private key"),
            (format!("Private-Lines: 1\r\n{body}\r\n"), "a private key"),
            (format!("user:ghp_{body}"), "a GitHub token"),
            (format!("first\nglpat-{body}"), "a GitLab token"),
            (format!("the id is AKIA{}, thanks", "Q7".repeat(8)), "a cloud access key"),
            (format!("aws_secret_access_key = {body}"), "a cloud access key"),
            ("DEBUG=1\nexport DB_PASSWORD=\"hunter2\"\n".to_owned(), "what looks like a .env file"),
            (
                "PORT=80\r\nDATABASE_URL=postgres://app:pw@db/app\r\n".to_owned(),
                "what looks like a .env file",
            ),
        ];
        for (text, kind) in cases {
            let spellings = [
                serde_json::json!({ "text": text }).to_string(),
                format!("q={}", utf8_percent_encode(&text, NON_ALPHANUMERIC)).replace("%20", "+"),
                format!("Basic {}", BASE64_STANDARD.encode(&text)),
                format!("/up/{}", BASE64_STANDARD.encode(&text)),
                text,
            ];
            for spelling in spellings {
                assert_eq!(find(spelling.as_bytes()), Some(kind), "{spelling}");
            }
        }
    }

    #[test]
    fn lets_ordinary_requests_pass() {
        let signed =
            format!("/f?X-Amz-Credential=AKIA{}%2F20260101&X-Amz-Signature=ab", "Q7".repeat(8));
        let cases = [
            "why does my file start with -----BEGIN RSA PRIVATE KEY----- and not with OPENSSH?",
            "tokens start with ghp_ or github_pat_",
            "npm_package_config_some_long_option_name_here=1",
            "CC=gcc\nCFLAGS=-O2\n",
            "API_KEY=\nSECRET=${SECRET}\nPORT=80\n",
            "/search?A=1&API_KEY=2",
            "Bearer 0123456789abcdef0123456789abcdef",
            "ASIAN MARKETS, ASIAPACIFIC",
            &signed,
        ];
        for text in cases {
            assert_eq!(find(text.as_bytes()), None, "{text}");
        }
    }
}
