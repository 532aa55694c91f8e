//! Which encoding a file is in, or that it is not text.

use std::fmt;

use encoding_rs::{Encoding, ISO_2022_JP, WINDOWS_1252};
use memchr::{memchr, memmem};

use super::guess::Guess;
use super::legacy::{self, Words};
use super::{Charset, EditorConfig, declared, surroundings, utf16};
use crate::context;

/// A good size for the sample of a file that is too large to hold.
pub const SAMPLE_BYTES: usize = 64 << 10;

/// How much of a file's start decides whether it is binary, as in git.
const HEAD_BYTES: usize = 8000;

/// How much of a file some bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// All of it.
    Whole,
    /// A part, which may stop in the middle of a character.
    Sample,
}

/// A file's charset, and whether it is only a guess. It is displayed so that a guess shows as one:
/// `EUC-KR (a guess, runner-up GBK)`.
#[derive(Clone, Debug)]
pub struct Detection {
    charset: Charset,
    pub(super) guess: Option<Guess>,
}

impl Detection {
    /// The charset, or the best guess at it.
    pub fn charset(&self) -> Charset {
        self.guess.as_ref().map_or(self.charset, Guess::charset)
    }

    /// Whether the file may as well be in a charset that gives another text.
    pub fn is_doubtful(&self) -> bool {
        self.guess.as_ref().is_some_and(Guess::is_doubtful)
    }

    /// Lets the files beside `path`, and then the locale, choose among charsets that score alike.
    pub(super) fn consult_surroundings(&mut self, path: Option<&str>) {
        if let Some(guess) = self.guess.as_mut().filter(|guess| guess.likely().count() > 1) {
            if let Some(path) = path {
                guess.prefer(&surroundings::of_neighbours(path, testify));
            }
            guess.prefer(&surroundings::of_locale());
        }
    }

    fn settled(mut self) -> Charset {
        self.consult_surroundings(None);
        self.charset()
    }
}

impl From<Charset> for Detection {
    fn from(charset: Charset) -> Self {
        Self { charset, guess: None }
    }
}

impl fmt::Display for Detection {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.charset())?;
        let Some(guess) = &self.guess else { return Ok(()) };
        let kind = if guess.is_doubtful() { "a doubtful guess" } else { "a guess" };
        match guess.runner_up() {
            Some(other) => write!(formatter, " ({kind}, runner-up {other})"),
            None => write!(formatter, " ({kind})"),
        }
    }
}

/// Whether `bytes` are ASCII or UTF-8 that can be read as they are, whatever is configured.
///
/// It makes no host call and runs at memory speed, so try it before [`detect`] when reading many
/// files. Before writing, only `detect` will do: an ASCII file may be meant for another encoding.
pub fn is_plain(bytes: &[u8]) -> bool {
    if memchr(0, head(bytes)).is_some() {
        return false;
    }
    let ascii = Encoding::ascii_valid_up_to(bytes);
    if ascii == bytes.len() {
        return !is_iso_2022_jp(bytes);
    }
    Encoding::for_bom(bytes).is_none()
        && Encoding::utf8_valid_up_to(&bytes[ascii..]) == bytes.len() - ascii
        && !may_be_utf8_by_chance(bytes)
}

/// The charset of a file, or `None` if it is binary.
///
/// The first of these decides: a byte order mark; `.editorconfig`, unless the bytes contradict it;
/// UTF-16 without a mark; UTF-8, if its multibyte sequences outnumber the invalid bytes;
/// the file's own declaration or else `--fallback-encoding`, if the bytes fit it; a statistical guess.
pub fn detect(bytes: &[u8], extent: Extent, config: &EditorConfig) -> Option<Charset> {
    detect_unless(bytes, extent, config, looks_binary).map(Detection::settled)
}

/// [`detect`] for a file that someone asked for by name, which a few stray NULs do not make binary.
/// It also knows UTF-32 by its byte order mark.
pub fn detect_tolerantly(bytes: &[u8], extent: Extent, config: &EditorConfig) -> Option<Charset> {
    by_own_evidence(bytes, extent, config).map(Detection::settled)
}

/// [`detect_tolerantly`] for a file whose text is to be shown. It tells a guess from a certainty,
/// and where it is in doubt, it looks at the other files of the folder.
pub fn examine(bytes: &[u8], extent: Extent, config: &EditorConfig) -> Option<Detection> {
    let mut detection = by_own_evidence(bytes, extent, config)?;
    detection.consult_surroundings(detection.is_doubtful().then(|| config.path()));
    Some(detection)
}

pub(super) fn by_own_evidence(
    bytes: &[u8],
    extent: Extent,
    config: &EditorConfig,
) -> Option<Detection> {
    Charset::marked_in(bytes)
        .map(Detection::from)
        .or_else(|| detect_unless(bytes, extent, config, looks_binary))
        .or_else(|| detect_unless(bytes, extent, config, |head| controls(head) * 50 > head.len()))
}

/// The legacy encodings that a neighbouring file may be in, if its text is beyond doubt.
fn testify(bytes: &[u8]) -> Option<Vec<&'static Encoding>> {
    if looks_binary(head(bytes)) || Charset::marked_in(bytes).is_some() || is_mostly_utf8(bytes) {
        return None;
    }
    let guess = Guess::new(bytes);
    (!guess.is_doubtful()).then(|| guess.likely().map(Charset::encoding).collect())
}

fn looks_binary(head: &[u8]) -> bool {
    memchr(0, head).is_some() || controls(head) * 8 > head.len() && !is_mostly_utf8(head)
}

/// A whole file's text, with the lines that `read` gives it; none if it is binary.
pub fn decode_file(path: &str, bytes: Vec<u8>) -> Option<String> {
    let text = if is_plain(&bytes) {
        String::from_utf8(bytes).ok()?
    } else {
        detect_tolerantly(&bytes, Extent::Whole, &EditorConfig::of(path))?
            .decode(&bytes)
            .into_owned()
    };
    // A lone CR ends a line only in a file that has no LF.
    Some(if text.contains('\n') { text } else { text.replace('\r', "\n") })
}

fn detect_unless(
    bytes: &[u8],
    extent: Extent,
    config: &EditorConfig,
    is_binary: fn(&[u8]) -> bool,
) -> Option<Detection> {
    if let Some(charset) = Charset::marked_in(bytes) {
        return (!charset.is_utf32()).then(|| charset.into());
    }
    if bytes.is_empty() {
        return Some(config.charset().unwrap_or(Charset::UTF_8).into());
    }
    if let Some(encoding) = utf16::recognise(head(bytes), || config.charset()) {
        return Some(Charset::from(encoding).into());
    }
    // A PDF's streams may start later than its head ends, so it marks itself with high bytes.
    if is_binary(head(bytes)) || bytes.starts_with(b"%PDF-") && !head(bytes).is_ascii() {
        return None;
    }
    let bytes = if extent == Extent::Sample { without_cut_character(bytes) } else { bytes };
    let found = byte_charset(bytes, config);
    Some(Detection { charset: found.charset.as_found_in(bytes), ..found })
}

/// The charset of text that has no byte order mark and is not UTF-16.
fn byte_charset(bytes: &[u8], config: &EditorConfig) -> Detection {
    let configured = || config.charset().filter(|charset| !charset.is_wide());
    let fallback = || {
        let label = context::fallback_encoding()?;
        Charset::named(&label).ok().filter(|charset| !charset.is_wide())
    };
    if bytes.is_ascii() {
        if is_iso_2022_jp(bytes) {
            return Charset::from(ISO_2022_JP).into();
        }
        return configured().or_else(fallback).unwrap_or(Charset::UTF_8).into();
    }
    let fits = |charset: &Charset| Words::of(bytes).fit(charset.encoding());
    if is_mostly_utf8(bytes) {
        // Any bytes fit a single-byte encoding, so well-formed UTF-8 is what contradicts one.
        let rival = may_be_utf8_by_chance(bytes).then(configured).flatten();
        let rival = rival.filter(|charset| !charset.encoding().is_single_byte());
        return rival.filter(fits).unwrap_or(Charset::UTF_8).into();
    }
    // Templates declare Latin-1 whatever is then typed into them, and any bytes fit it.
    let is_credible = |charset: &Charset| {
        charset.encoding() != WINDOWS_1252
            || Guess::new(bytes).likely().any(|it| it.encoding() == WINDOWS_1252)
    };
    let named = configured()
        .filter(fits)
        .or_else(|| declared::charset_in(bytes).filter(fits).filter(is_credible))
        .or_else(|| fallback().filter(fits));
    named.map(Detection::from).unwrap_or_else(|| {
        let guess = Guess::new(bytes);
        Detection { charset: guess.charset(), guess: Some(guess) }
    })
}

fn head(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.len().min(HEAD_BYTES)]
}

/// Counts the control characters that text does not use.
fn controls(bytes: &[u8]) -> usize {
    let is_control =
        |&byte: &u8| (byte <= 6) | (byte.wrapping_sub(0x0E) <= 0x0B) | (byte & !3 == 0x1C);
    // Sums that fit a byte, of tests with no branch, are taken sixteen at a time.
    let count = |chunk: &[u8]| {
        chunk.iter().fold(0_u8, |sum, byte| sum.wrapping_add(is_control(byte).into()))
    };
    bytes.chunks(240).map(|chunk| usize::from(count(chunk))).sum()
}

/// Drops the end of a sample back to a byte that is a character of its own in every encoding.
fn without_cut_character(sample: &[u8]) -> &[u8] {
    match sample.iter().rev().take(1024).position(|&byte| byte < b'0') {
        Some(cut) => &sample[..sample.len() - cut],
        None => sample,
    }
}

fn is_mostly_utf8(bytes: &[u8]) -> bool {
    if Encoding::utf8_valid_up_to(bytes) == bytes.len() {
        return true;
    }
    let (mut sequences, mut invalid) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        sequences += chunk.valid().bytes().filter(|&byte| byte >= 0xC0).count();
        invalid += chunk.invalid().len();
    }
    sequences > invalid
}

/// A few CJK characters can be valid UTF-8: GBK `模式` reads as `ģʽ`. Real UTF-8 soon has a longer
/// sequence, an accented letter inside a word, or simply more of them.
fn may_be_utf8_by_chance(bytes: &[u8]) -> bool {
    let is_letter = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_alphabetic);
    let mut at = 0;
    for _ in 0..8 {
        at += Encoding::ascii_valid_up_to(&bytes[at..]);
        match bytes.get(at..at + 2) {
            None => return true,
            Some([0xE0..=0xFF, _]) => return false,
            Some(_) if is_letter(at.wrapping_sub(1)) || is_letter(at + 2) => return false,
            Some(_) => at += 2,
        }
    }
    false
}

/// Terminal logs have escapes too, but not the one that shifts to JIS X 0208.
fn is_iso_2022_jp(ascii: &[u8]) -> bool {
    let Some(escape) = memchr(0x1B, ascii) else { return false };
    let rest = &ascii[escape..];
    [b"\x1B$B", b"\x1B$@"].iter().any(|shift| memmem::find(rest, *shift).is_some()) && {
        let (good, bad) = legacy::census(head(rest), ISO_2022_JP);
        bad * 8 <= good || bad == 1 && good >= 2
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    fn name(bytes: &[u8]) -> String {
        let found = detect(bytes, Extent::Whole, &EditorConfig::of("a.c"));
        found.map_or("binary".to_owned(), |charset| charset.to_string())
    }

    fn encoded(label: &str, text: &str) -> Vec<u8> {
        Charset::named(label).unwrap().encode_file(text).unwrap().into_owned()
    }

    const SAMPLES: [(&str, &str); 13] = [
        ("Shift_JIS", "設定ファイルを読み込んで、値を表示します。"),
        ("EUC-JP", "設定ファイルを読み込んで、値を表示します。"),
        ("EUC-KR", "설정 파일을 읽고 값을 출력합니다."),
        ("GBK", "我们读取配置文件并且显示它的值。"),
        ("gb18030", "我们读取配置文件并且显示它的值。😀"),
        ("Big5", "我們讀取設定檔並且顯示它的值。"),
        ("KOI8-U", "Читаем файл настроек и выводим значение."),
        ("windows-1250", "Příliš žluťoučký kůň úpěl ďábelské ódy."),
        ("windows-1251", "Читаем файл настроек и выводим значение."),
        ("windows-1252", "Le café est très bon, déjà prêt à côté."),
        ("windows-1253", "Διαβάζουμε το αρχείο ρυθμίσεων και την τιμή."),
        ("windows-1255", "אנחנו קוראים את קובץ ההגדרות ומציגים את הערך."),
        ("UTF-8", "naïve — déjà vu"),
    ];

    #[test]
    fn controls_are_those_that_text_does_not_use() {
        for byte in 0..=u8::MAX {
            let is_control = matches!(byte, 0..=6 | 0x0E..=0x19 | 0x1C..=0x1F);
            assert_eq!(controls(&[byte; 1000]), 1000 * usize::from(is_control), "{byte}");
        }
    }

    #[test]
    fn one_bad_line_rules_no_encoding_out() {
        let mut wrong = Vec::new();
        for (label, text) in SAMPLES {
            let clean = encoded(label, &format!("// {text}\nx = 1;\n").repeat(2));
            let foreign = [&b"// caf\xE9 cr\xE8me\n"[..], "// naïve — 日本\n".as_bytes()];
            for stray in
                [&b""[..], b"// \xFF\n", b"// \x81\n", b"\x98 \n"].into_iter().chain(foreign)
            {
                let found = name(&[&clean, stray].concat());
                wrong.extend((found != label).then_some((label, stray, found)));
            }
        }
        assert!(wrong.is_empty(), "{wrong:?}");
    }

    #[test]
    fn a_few_words_are_often_enough() {
        for (label, text) in [
            ("Shift_JIS", "日本語"),
            ("windows-1252", "no existe el índice «%s» en la tabla «%s»"),
            ("windows-1252", "it’s ———— “so”"),
            ("windows-1255", "Alt ימני בוחר את הרמה החמישית"),
        ] {
            assert_eq!(name(&encoded(label, &format!("// {text}\n"))), label, "{text}");
        }
    }

    #[test]
    fn a_sample_may_stop_inside_a_character() {
        for (label, text) in SAMPLES {
            let bytes = encoded(label, &format!("// {text}\n").repeat(3));
            for cut in 1..8 {
                let found =
                    detect(&bytes[..bytes.len() - cut], Extent::Sample, &EditorConfig::of("a"));
                assert_eq!(found.unwrap().to_string(), label);
            }
        }
    }

    #[test]
    fn tells_utf16_from_binary() {
        for text in ["x", "x = 1;\r\n", "Привет, мир\n", "日本語の文章です。\n一つ上\n"]
        {
            for label in ["UTF-16LE", "UTF-16BE"] {
                assert_eq!(name(&encoded(label, text)), label, "{text}");
            }
        }
        for bytes in [
            &b"abc\0def\n"[..],
            b"one\0two\0three\0",
            b"\0\0\0\0",
            b"\x7FELF\x02\x01\0\0",
            b"%PDF-1.4\n%\xE2\xE3\n",
        ] {
            assert_eq!(name(bytes), "binary", "{bytes:?}");
        }
    }

    #[test]
    fn only_utf8_and_ascii_are_plain() {
        assert!(is_plain(b"") && is_plain(b"\x1B[1mx\x1B(B\n") && is_plain("café".as_bytes()));
        for label in ["iso-2022-jp", "utf-16le", "utf-8-bom", "sjis"] {
            assert!(!is_plain(&encoded(label, "a 日本語\n")), "{label}");
        }
    }

    #[test]
    fn editorconfig_decides_unless_the_bytes_contradict_it() {
        testing::file(".editorconfig", "[*.c]\ncharset = GBK\n");
        assert_eq!(name(b"x\n"), "GBK");
        assert_eq!(name(&encoded("gbk", "// 模式\n")), "GBK");
        assert_eq!(name("// 模式\n".as_bytes()), "UTF-8");
        assert_eq!(name("café\n".as_bytes()), "UTF-8");
        testing::file(".editorconfig", "[*]\ncharset = utf-16le\n");
        assert_eq!(name(b"x = 1\n"), "UTF-8");
    }
}
