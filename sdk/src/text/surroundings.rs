//! What the user's locale and a file's neighbours say about its encoding.

use std::cell::RefCell;
use std::collections::BTreeMap;

use encoding_rs::{
    BIG5, EUC_JP, EUC_KR, Encoding, GBK, IBM866, ISO_8859_2, ISO_8859_5, ISO_8859_6, ISO_8859_7,
    ISO_8859_13, KOI8_R, KOI8_U, SHIFT_JIS, WINDOWS_874, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252,
    WINDOWS_1253, WINDOWS_1254, WINDOWS_1255, WINDOWS_1256, WINDOWS_1257, WINDOWS_1258,
};

use super::Charset;
use crate::{context, fs};

/// How many files of a folder are looked at, and how many of those are asked for their encoding.
const MOST_FILES: usize = 200;
const MOST_WITNESSES: usize = 12;

type Encodings = Vec<&'static Encoding>;

/// The encoding that the user's locale names, or else those of its language.
pub(super) fn of_locale() -> Encodings {
    let locale = context::locale().unwrap_or_default();
    let locale = locale.split('@').next().unwrap_or_default();
    let (name, codeset) = locale.split_once('.').unwrap_or((locale, ""));
    match Charset::named(codeset).map(Charset::encoding) {
        Ok(named) if named == KOI8_R => vec![KOI8_U],
        Ok(named) if named != encoding_rs::UTF_8 && !name.starts_with("en") => vec![named],
        _ => of_language(name),
    }
}

/// English is missing, because it is the locale of people who write any language.
fn of_language(name: &str) -> Encodings {
    match name.split_once(['_', '-']).unwrap_or((name, "")) {
        ("ja", _) => vec![SHIFT_JIS, EUC_JP],
        ("ko", _) => vec![EUC_KR],
        ("zh", "TW" | "HK" | "MO") => vec![BIG5],
        ("zh", _) => vec![GBK],
        ("th", _) => vec![WINDOWS_874],
        ("be" | "bg" | "mk" | "ru" | "uk", _) => vec![WINDOWS_1251, KOI8_U, IBM866, ISO_8859_5],
        ("bs" | "cs" | "hr" | "hu" | "pl" | "ro" | "sk" | "sl", _) => {
            vec![WINDOWS_1250, ISO_8859_2]
        }
        ("sr", _) => vec![WINDOWS_1250, WINDOWS_1251, ISO_8859_2, ISO_8859_5],
        ("el", _) => vec![WINDOWS_1253, ISO_8859_7],
        ("tr", _) => vec![WINDOWS_1254],
        ("he", _) => vec![WINDOWS_1255],
        ("ar" | "fa" | "ur", _) => vec![WINDOWS_1256, ISO_8859_6],
        ("et" | "lt" | "lv", _) => vec![WINDOWS_1257, ISO_8859_13],
        ("vi", _) => vec![WINDOWS_1258],
        ("ca" | "da" | "de" | "es" | "fi" | "fr" | "is" | "it" | "nb" | "nl" | "pt" | "sv", _) => {
            vec![WINDOWS_1252]
        }
        _ => Vec::new(),
    }
}

/// The encodings on which the files beside `path` agree. `testify` gives those that a file's bytes
/// may be in, if they are clear about it. A folder with files in several encodings says nothing.
pub(super) fn of_neighbours(path: &str, testify: fn(&[u8]) -> Option<Encodings>) -> Encodings {
    thread_local! {
        /// One call may open every file of a folder.
        static KNOWN: RefCell<BTreeMap<String, Encodings>> = RefCell::default();
    }
    // The stand-in for the host in unit tests has no walk.
    if cfg!(not(target_family = "wasm")) {
        return Vec::new();
    }
    let folder = fs::split(path).0;
    KNOWN.with_borrow_mut(|known| {
        let ask = || agreed_in(folder, testify).unwrap_or_default();
        known.entry(folder.to_owned()).or_insert_with(ask).clone()
    })
}

/// A walk leaves out what is denied, and the host does not count its files as read by the caller.
fn agreed_in(folder: &str, testify: fn(&[u8]) -> Option<Encodings>) -> Option<Encodings> {
    let walk = fs::Walk::open(folder).ok()?;
    walk.max_depth(1);
    let files = std::iter::from_fn(|| walk.next_files().ok()?).flat_map(|batch| batch.files);
    let witnesses = files.take(MOST_FILES).filter_map(|file| testify(&file.data?));
    witnesses.take(MOST_WITNESSES).reduce(|mut agreed, witness| {
        agreed.retain(|encoding| witness.contains(encoding));
        agreed
    })
}
