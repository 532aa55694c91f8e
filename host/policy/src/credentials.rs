//! Telling from a file's contents whether it holds a secret.
//!
//! Secret scanners look for tokens of known shapes in any text. This starts from a name that is
//! already suspect, such as `.npmrc`, so it can count any password, however weak, and errs towards
//! keeping the file back.

mod masking;

pub use masking::{mask_secrets, without_login, without_secrets};

/// How much of a file with a suspect name is judged. A longer text counts as secret.
pub(crate) const SUSPECT_BYTES: usize = 1 << 20;
/// How much of any other file is searched for a private key.
pub(crate) const KEY_BYTES: usize = 8 << 10;
/// How much of a name or a value is looked at, which keeps the time linear.
const WORD_BYTES: usize = 200;

/// How the files that hold keys begin.
const KEY_FILE_STARTS: &[&str] = &[
    "-----BEGIN ",
    "---- BEGIN ",
    "PuTTY-User-Key",
    "Bag Attributes",
    "# created: ",
    "AGE-SECRET",
];
/// What stands just before the body of a private key.
const KEY_MARKS: &[&str] = &[
    "PRIVATE KEY--",
    "PRIVATE KEY --",
    "PRIVATE KEY BLOCK--",
    "Private-Lines:",
    "AGE-SECRET-KEY-",
];

/// A name with a word that ends in one of these is that of a secret.
const SECRET_ENDINGS: &[&str] = &[
    "secret",
    "secrets",
    "token",
    "tokens",
    "password",
    "passwords",
    "passwd",
    "passphrase",
    "authorization",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "credential",
    "credentials",
];
/// These count only as whole words.
const SECRET_WORDS: &[&str] = &["key", "keys", "auth", "pass", "pwd", "pw", "pat", "dsn", "salt"];
/// A name that ends in one of these words is about a secret, and does not hold one.
const HARMLESS_ENDS: &[&str] = &[
    "name", "file", "path", "dir", "url", "uri", "endpoint", "host", "port", "ref", "id", "type",
    "method", "provider", "helper", "store", "header", "length", "size", "ttl", "expiry",
    "timeout", "user", "username",
];
/// A name with one of these words explains a value that looks random.
const PUBLIC_WORDS: &[&str] = &[
    "public",
    "signingkey",
    "certificate",
    "cert",
    "ca",
    "cafile",
    "sha",
    "sha256",
    "hash",
    "digest",
    "commit",
    "rev",
    "image",
];

/// Whether a file of any name is a private key, or a cloud account's file that holds one.
pub(crate) fn is_key_file(bytes: &[u8]) -> bool {
    // Every file of a search comes here, and its first byte clears nearly all of them.
    let first = bytes.iter().take(WORD_BYTES).find(|byte| byte.is_ascii_graphic());
    if !first.is_some_and(|first| b"-PB#A{".contains(first)) {
        return false;
    }
    let head = |most: usize| decode(&bytes[..bytes.len().min(most)]);
    let start = head(WORD_BYTES);
    let start = start.trim_start();
    let is_account = start.starts_with('{') && start.contains("\"service_account\"");
    (is_account || KEY_FILE_STARTS.iter().any(|first| start.starts_with(first)))
        && has_private_key(&head(KEY_BYTES))
}

/// Whether a file whose name is suspect holds a secret.
pub(crate) fn holds_secret(name: &str, bytes: &[u8]) -> bool {
    let text = decode(&bytes[..bytes.len().min(SUSPECT_BYTES)]);
    if has_private_key(&text) || is_binary_key(bytes) {
        return true;
    }
    let name = name.to_lowercase();
    let name = name.trim_start_matches(['.', '_']);
    let lines = private_lines(&text);
    let statements: Vec<&str> = lines.iter().copied().filter(|line| !is_comment(line)).collect();
    // These formats hold nothing but secrets.
    if name.starts_with("id_")
        || name.starts_with("ssh_host_")
        || ["pgpass", "pgpass.conf", "htpasswd", "vault-token", "mylogin.cnf"].contains(&name)
    {
        return !statements.is_empty();
    }
    // These hold keys or certificates, and no settings.
    if text.contains('\0') || [".pem", ".crt", ".der", ".asc"].iter().any(|end| name.ends_with(end))
    {
        return false;
    }
    let is_bare_token =
        matches!(statements[..], [word] if word.trim_end_matches('=').chars().all(is_token_letter));
    bytes.len() >= SUSPECT_BYTES
        || is_bare_token
        || name.starts_with("netrc") && has_netrc_password(&text)
        || lines.iter().any(|line| has_login_in_url(line) || has_secret_setting(line))
}

/// UTF-16 is as editors save it. Anything else is taken as UTF-8, since only ASCII matters here.
fn decode(bytes: &[u8]) -> String {
    let unit: fn([u8; 2]) -> u16 = match bytes {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, ..] => u16::from_le_bytes,
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, ..] => u16::from_be_bytes,
        _ => return String::from_utf8_lossy(bytes).replace('\u{FEFF}', ""),
    };
    let units: Vec<u16> = bytes.as_chunks::<2>().0.iter().copied().map(unit).collect();
    String::from_utf16_lossy(&units).replace('\u{FEFF}', "")
}

fn start_of(text: &str) -> &str {
    &text[..text.floor_char_boundary(WORD_BYTES)]
}

fn is_token_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "+/-_.".contains(letter)
}

fn is_comment(line: &str) -> bool {
    line.starts_with(['#', ';'])
}

/// A header alone is prose about keys; a key has its body too.
fn has_private_key(text: &str) -> bool {
    let starts = KEY_MARKS.iter().flat_map(|mark| text.match_indices(mark));
    starts.map(|(at, mark)| start_of(&text[at + mark.len()..])).any(|after| {
        let body = after.split("--END").next().unwrap_or(after);
        let mut runs =
            body.split(|letter: char| !letter.is_ascii_alphanumeric() && !"+/".contains(letter));
        runs.any(|run| run.len() >= 16)
    })
}

/// Whether this is a private key or a PKCS #12 file in DER, or a Java key store. A certificate's first
/// field is a sequence, where these have a small version number.
fn is_binary_key(bytes: &[u8]) -> bool {
    matches!(
        bytes,
        [0x30, 0x82, _, _, 2, 1, 0..=3, ..]
            | [0x30, 0x81, _, 2, 1, 0..=3, ..]
            | [0x30, 0..=0x80, 2, 1, 0..=3, ..]
            | [0xFE, 0xED, 0xFE, 0xED, ..]
            | [0xCE, 0xCE, 0xCE, 0xCE, ..]
    )
}

/// The lines that are neither empty nor part of a certificate or a public key.
fn private_lines(text: &str) -> Vec<&str> {
    let (mut lines, mut is_in_public_block) = (Vec::new(), false);
    for line in text.split(['\n', '\r']).map(|line| line.trim_matches([' ', '\t', '\u{1A}'])) {
        if line.starts_with("----") && line.contains("BEGIN") {
            is_in_public_block = !line.contains("PRIVATE") && !line.contains("Static key");
        }
        let is_public_key =
            ["ssh-", "ecdsa-", "sk-ssh-", "sk-ecdsa-"].iter().any(|kind| line.starts_with(kind))
                && line.contains(" AAAA");
        if !line.is_empty() && !is_in_public_block && !is_public_key {
            lines.push(line);
        }
        is_in_public_block &= !(line.starts_with("----") && line.contains("END "));
    }
    lines
}

fn has_netrc_password(text: &str) -> bool {
    let lines = text.split(['\n', '\r']);
    // A login that is commented out is still a secret, but prose about passwords is not.
    let lines = lines.filter(|line| !is_comment(line.trim_start()) || line.contains("login "));
    let words: Vec<&str> = lines.flat_map(str::split_whitespace).collect();
    words.windows(2).any(|pair| pair[0].eq_ignore_ascii_case("password") && is_real(pair[1]))
}

fn has_login_in_url(line: &str) -> bool {
    line.match_indices("://").any(|(at, _)| {
        let authority =
            start_of(&line[at + 3..]).split([' ', '"', '\'']).next().unwrap_or_default();
        let Some((login, _)) = authority.split_once('@') else { return false };
        match login.split_once(':') {
            Some((user, _)) if user.contains('/') => false,
            // A port and a path may stand before the `@` of a package's scope.
            Some((_, rest))
                if rest.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok()) =>
            {
                false
            }
            Some((user, password)) => is_real(password) || looks_random(user),
            None => !login.contains('/') && is_real(login) && login.len() >= 16,
        }
    })
}

/// Whether a line gives a real value to a secret's name, or a random one to any name. It reads
/// `name = value`, `name: value`, their quoted forms, and `<name>value</name>`.
fn has_secret_setting(line: &str) -> bool {
    // NuGet writes a setting as two attributes.
    let joined =
        line.contains("\" value=").then(|| line.replace("\" value=", "=").replace(" key=\"", " "));
    let line = joined.as_deref().unwrap_or(line);
    let separators: &[char] = if is_comment(line) { &['='] } else { &['=', ':', '>'] };
    line.match_indices(separators).any(|(at, _)| {
        let before = line[line.ceil_char_boundary(at.saturating_sub(WORD_BYTES))..at]
            .trim_end_matches([' ', '\t', '"', '\'', '\\']);
        let front = before.trim_end_matches(|letter: char| {
            letter.is_ascii_alphanumeric() || "-_.".contains(letter)
        });
        let words = words_of(&before[front.len()..]);
        let has = |list: &[&str]| words.iter().any(|word| list.contains(&word.as_str()));
        if words.is_empty() || front.ends_with("${") || front.ends_with("</") {
            return false;
        }
        let value = start_of(&line[at + 1..]).trim_start_matches([' ', '\t', '\\']);
        let value = match value.strip_prefix(['"', '\'']) {
            Some(quoted) => quoted.split(['"', '\'']).next(),
            None if value.starts_with('#') => None,
            None => value.split([' ', '\t']).next(),
        };
        let value = value.unwrap_or_default();
        // The value may be in a list, or on the next lines.
        let is_deferred = value.starts_with(['|', '>']) || value.starts_with("[\"");
        is_secret_name(&before[front.len()..]) && (is_real(value) || is_deferred)
            || !has(PUBLIC_WORDS) && !value.starts_with("//") && looks_random(value)
    })
}

/// Whether a name such as `_authToken` or `DB_PASSWORD` is that of a secret.
pub fn is_secret_name(name: &str) -> bool {
    let words = words_of(name);
    let has = |list: &[&str]| words.iter().any(|word| list.contains(&word.as_str()));
    let is_secret_word = |word: &String| SECRET_ENDINGS.iter().any(|end| word.ends_with(end));
    (has(SECRET_WORDS) || words.iter().any(is_secret_word))
        && !words.last().is_some_and(|last| HARMLESS_ENDS.contains(&last.as_str()))
        && !(has(&["public"]) && has(&["key"]))
}

/// The words of a name such as `_authToken` or `DB_PASSWORD`, in lower case.
fn words_of(name: &str) -> Vec<String> {
    let (mut spaced, mut was_lower) = (String::new(), false);
    for letter in name.chars() {
        if was_lower && letter.is_ascii_uppercase() {
            spaced.push(' ');
        }
        spaced.push(letter.to_ascii_lowercase());
        was_lower = letter.is_ascii_lowercase();
    }
    spaced.split([' ', '-', '_', '.']).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// Whether a value is more than a switch, a reference to a variable, or a blank to fill in.
fn is_real(value: &str) -> bool {
    let value = value.trim_end_matches([',', ';']);
    let is_variable = |name: &str| {
        name.starts_with(['{', '('])
            || name.chars().all(|letter| letter.is_ascii_uppercase() || letter == '_')
    };
    let lower = value.to_ascii_lowercase();
    let is_reference = value.strip_prefix('$').is_some_and(is_variable)
        || value.starts_with('%') && value.ends_with('%')
        || lower.starts_with("env(");
    let is_blank = value.starts_with(['<', '{', '['])
        || ["your_", "your-"].iter().any(|start| lower.starts_with(start));
    let is_switch = ["true", "false", "yes", "no", "on", "off", "null", "none"].contains(&&*lower);
    value.contains(char::is_alphanumeric) && !is_reference && !is_blank && !is_switch
}

/// Whether a value has a long run of letters and digits, as tokens have and words do not.
fn looks_random(value: &str) -> bool {
    value.split(|letter: char| !letter.is_ascii_alphanumeric()).any(|run| {
        run.len() >= 20
            && run.bytes().filter(u8::is_ascii_digit).count() >= 2
            && run.bytes().any(|byte| byte.is_ascii_alphabetic())
    })
}
