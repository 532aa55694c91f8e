//! Scoring the encodings from before Unicode against a text.
//!
//! The scores are those of `chardetng`. On its own it drops an encoding at its first error and names
//! only a winner, so it is asked about one word at a time here, and the scores are added up.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{
    BIG5, EUC_JP, EUC_KR, Encoding, GBK, IBM866, ISO_8859_2, ISO_8859_4, ISO_8859_5, ISO_8859_6,
    ISO_8859_7, ISO_8859_13, KOI8_U, SHIFT_JIS, WINDOWS_874, WINDOWS_1250, WINDOWS_1251,
    WINDOWS_1252, WINDOWS_1253, WINDOWS_1254, WINDOWS_1255, WINDOWS_1256, WINDOWS_1257,
    WINDOWS_1258,
};

/// How many bytes of words are judged. The detector is slow, and more rarely changes its answer.
const EVIDENCE_BYTES: usize = 4096;

/// The encodings that can be guessed. Of two with the same score, the earlier wins.
static CANDIDATES: [&Encoding; 23] = [
    WINDOWS_1252,
    GBK,
    EUC_JP,
    EUC_KR,
    SHIFT_JIS,
    BIG5,
    WINDOWS_1251,
    WINDOWS_1250,
    ISO_8859_2,
    WINDOWS_1256,
    WINDOWS_1254,
    WINDOWS_874,
    WINDOWS_1255,
    WINDOWS_1253,
    ISO_8859_7,
    WINDOWS_1257,
    ISO_8859_13,
    KOI8_U,
    IBM866,
    ISO_8859_6,
    WINDOWS_1258,
    ISO_8859_4,
    ISO_8859_5,
];

/// The candidates that hardly any file is in.
pub(super) static RARE: [&Encoding; 5] =
    [ISO_8859_4, ISO_8859_5, ISO_8859_6, ISO_8859_13, WINDOWS_1258];

/// What a word costs an encoding that cannot decode it. A common letter scores about 40.
const BAD_WORD: i64 = 150;

/// What a space between two words costs Chinese and Japanese, which are written without any.
const SPACE_BETWEEN_WORDS: i64 = 40;

/// What a pair of the commonest Japanese characters earns in Shift_JIS, over its score. Their lead
/// bytes are only punctuation in most other code pages.
const BRIEF_JAPANESE: i64 = 100;

/// What a Latin letter costs when it is from another alphabet than most of the others.
const FOREIGN_LETTER: i64 = 300;

/// The small letters that languages add to ASCII. The detector knows only which letters go together
/// somewhere in a code page's region, so it takes Hungarian `ő` for Portuguese `õ`.
const ALPHABETS: [&str; 21] = [
    "àâæçéèêëîïôœùûüÿ",  // French and Dutch
    "äöüßé",             // German
    "áéíóúñü",           // Spanish and Irish
    "áàâãçéêíóôõúü",     // Portuguese
    "àçèéíìïòóùúü",      // Italian and Catalan
    "æøåéèóòô",          // Danish and Norwegian
    "åäöéšž",            // Swedish and Finnish
    "áðéíóúýþæöø",       // Icelandic and Faroese
    "äöõüšž",            // Estonian
    "ąćęłńóśźż",         // Polish
    "áčďéěíňóřšťúůýž",   // Czech
    "áäčďéíĺľňóôŕšťúýž", // Slovak
    "áéíóöőúüű",         // Hungarian
    "čćđšž",             // Croatian and Slovene
    "ăâîşţ",             // Romanian
    "çë",                // Albanian
    "âçğıîöşûü",         // Turkish
    "ąčęėįšųūž",         // Lithuanian
    "āčēģīķļņšūž",       // Latvian
    "àáâăèéêíóôùúơưđ",   // Vietnamese
    "âêîôûáéíóúäëïöü",   // Welsh and Afrikaans
];

/// How far an Icelandic word is taken to be ahead when it wins.
const ICELANDIC: i64 = 40;

/// What an encoding starts behind by if hardly any file is in it.
const RARITY: i64 = 100;

/// An encoding is ruled out when it is this far behind the best, and also by a share of its score.
const MARGIN: i64 = 60;
const MARGIN_PERCENT: i64 = 10;

/// A few letters can score well by chance, so the margin grows by this, divided by their number.
const MARGIN_OF_ONE_BYTE: i64 = 300;

/// The encodings that can decode a text, best first.
pub(super) struct Ranking {
    /// Never empty.
    pub encodings: Vec<&'static Encoding>,
    /// How many of them, from the first on, are too close to be told apart.
    pub close: usize,
}

/// The words of a text that are not ASCII, as far as they are judged.
pub(super) struct Words<'a> {
    /// Each word, and how often it occurs.
    counts: BTreeMap<&'a [u8], i64>,
    /// How often just one space parts two bytes that are not ASCII.
    spaces: i64,
    /// How often each byte from 0x80 on occurs.
    high_bytes: [i64; 128],
}

impl<'a> Words<'a> {
    pub fn of(mut bytes: &'a [u8]) -> Self {
        /// Enough of a word's ASCII start to judge the letter after it.
        const LEAD: usize = 16;
        let (mut counts, mut spaces, mut length) = (BTreeMap::new(), 0, 0);
        while length < EVIDENCE_BYTES {
            let high = Encoding::ascii_valid_up_to(bytes);
            if high == bytes.len() {
                break;
            }
            let is_inside = |byte: &&u8| **byte > b' ';
            let start = high - bytes[..high].iter().rev().take(LEAD).take_while(is_inside).count();
            let end =
                high + bytes[high..].iter().take(EVIDENCE_BYTES).take_while(is_inside).count();
            let word = &bytes[start..end];
            // A rule of dashes is a run of letters in some other encoding.
            let is_rule = word.len() > 2 && word.iter().all(|&byte| byte == word[0]);
            *counts.entry(word).or_insert(0) += i64::from(!is_rule);
            spaces += i64::from(matches!(bytes[end - 1..], [0x80..=0xFF, b' ', 0x80..=0xFF, ..]));
            length += end - start;
            bytes = &bytes[end..];
        }
        // Somebody may have added a line in UTF-8, which says nothing about the rest.
        if !counts.keys().all(|word| is_clearly_utf8(word)) {
            counts.retain(|word, _| !is_clearly_utf8(word));
        }
        let mut high_bytes = [0; 128];
        for (word, count) in &counts {
            for byte in word.iter().filter_map(|byte| byte.checked_sub(0x80)) {
                high_bytes[usize::from(byte)] += count;
            }
        }
        Self { counts, spaces, high_bytes }
    }

    /// Whether they are text in `encoding`, but for a stray byte or a foreign line here and there.
    pub fn fit(&self, encoding: &'static Encoding) -> bool {
        let (mut good, mut bad) = (0, 0);
        for (word, &count) in &self.counts {
            let (characters, strays) = census(word, encoding);
            (good, bad) = (good + characters as i64 * count, bad + strays as i64 * count);
        }
        bad * 8 <= good || bad == 1 && good >= 2
    }

    /// A number that is equal for two encodings if they give the same text.
    pub fn reading(&self, encoding: &'static Encoding) -> u64 {
        let mut hasher = DefaultHasher::new();
        for word in self.counts.keys() {
            encoding.decode_without_bom_handling(word).0.hash(&mut hasher);
        }
        hasher.finish()
    }

    pub fn rank(&self) -> Ranking {
        let mut scores = CANDIDATES.map(|encoding| {
            let is_unspaced = !encoding.is_single_byte() && encoding != EUC_KR;
            let spaces = if is_unspaced { self.spaces } else { 0 };
            let rarity = if RARE.contains(&encoding) { RARITY } else { 0 };
            (
                encoding,
                -rarity
                    - SPACE_BETWEEN_WORDS * spaces
                    - FOREIGN_LETTER * self.foreign_letters(encoding),
            )
        });
        let [opening, closing] =
            [0xAB, 0xBB].map(|mark| self.counts.keys().filter(|it| it.contains(&mark)).count());
        let has_guillemets = closing > 0 && opening * 2 >= closing;
        let (mut distinct, mut all) = (0, 0);
        for (word, count) in &self.counts {
            let detector = detector_of(word);
            let is_quoted = has_guillemets && word.iter().any(|byte| matches!(byte, 0xAB | 0xBB));
            let is_accented = is_accented(word);
            for (encoding, total) in &mut scores {
                if is_accented && !is_latin(encoding) {
                    *total -= count * FOREIGN_LETTER;
                }
                // The detector takes « and » for the letters that these have in their place.
                let is_misled = is_quoted && [ISO_8859_2, ISO_8859_4].contains(encoding);
                *total +=
                    count * if is_misled { -BAD_WORD } else { score(&detector, word, encoding) };
            }
            (distinct, all) = (distinct + high_count(word), all + high_count(word) * count);
        }
        scores.sort_by_key(|(_, score)| -score);
        let best = scores[0];
        // A word that is repeated proves no more than it did the first time.
        let margin = (MARGIN + MARGIN_OF_ONE_BYTE / distinct.max(1)) * all.max(1) / distinct.max(1)
            + best.1.max(0) * MARGIN_PERCENT / 100;
        let fitting = scores.into_iter().filter(|it| it.0 == best.0 || self.fit(it.0));
        let (encodings, scores): (Vec<_>, Vec<_>) = fitting.unzip();
        Ranking { encodings, close: scores.partition_point(|score| best.1 - score <= margin) }
    }

    /// How many Latin letters are left over by the alphabet that has most of them.
    fn foreign_letters(&self, encoding: &'static Encoding) -> i64 {
        if !encoding.is_single_byte() {
            return 0;
        }
        let mut left_over = [0; ALPHABETS.len()];
        for (byte, count) in (0x80..=0xFF).zip(self.high_bytes).filter(|it| it.1 > 0) {
            let bytes = [byte];
            let text = encoding.decode_without_bom_handling(&bytes).0.to_lowercase();
            let letter = text.chars().next().filter(|c| c.is_alphabetic());
            if let Some(letter @ '\u{C0}'..='\u{24F}') = letter {
                for (total, alphabet) in left_over.iter_mut().zip(ALPHABETS) {
                    *total += if alphabet.contains(letter) { 0 } else { count };
                }
            }
        }
        left_over.into_iter().min().unwrap_or(0)
    }
}

fn detector_of(word: &[u8]) -> EncodingDetector {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(b" ", false);
    detector.feed(word, false);
    // A word that was cut may stop inside a character, which a space would turn into an error.
    if word.len() < EVIDENCE_BYTES {
        detector.feed(b" ", false);
    }
    detector
}

fn score(detector: &EncodingDetector, word: &[u8], encoding: &'static Encoding) -> i64 {
    // However bad one word is, it may be a stray byte, or a word from another file.
    let worst = -BAD_WORD * ((high_count(word) + 1) / 2);
    if let Some(mut score) = detector.find_score(encoding) {
        // Icelandic has a score of its own, which shows only in that it wins.
        if encoding == WINDOWS_1252 && detector.guess(None, Utf8Detection::Deny) == encoding {
            let best = CANDIDATES.iter().filter_map(|it| detector.find_score(it)).max();
            score = best.filter(|&best| best > score.max(0)).map_or(score, |best| best + ICELANDIC);
        }
        let is_favoured = encoding == SHIFT_JIS && is_brief_japanese(word);
        return score.max(worst) + if is_favoured { BRIEF_JAPANESE } else { 0 };
    }
    match census(word, encoding) {
        // The detector gives no score to a lone letter of an alphabet other than Latin.
        (_, 0) if encoding.is_single_byte() => 0,
        // A word of Chinese or Japanese can be a whole line, so the rest of it still counts.
        (good, bad) if !encoding.is_single_byte() && bad > 0 && bad * 8 <= good => {
            let text = encoding.decode_without_bom_handling(word).0.replace(is_stray, " ");
            let rest = detector_of(&encoding.encode(&text).0).find_score(encoding);
            rest.unwrap_or(0) - BAD_WORD * bad as i64
        }
        _ => worst,
    }
}

/// Whether an encoding is for languages that are written in Latin letters.
pub(super) fn is_latin(encoding: &'static Encoding) -> bool {
    encoding.is_single_byte()
        && matches!(encoding.decode_without_bom_handling(b"\xE4").0.as_bytes(), [0xC3, _])
}

/// Whether a word looks like Latin letters with an accent here and there.
fn is_accented(word: &[u8]) -> bool {
    word.iter().filter(|byte| byte.is_ascii_alphabetic()).count() > high_count(word) as usize
        && word.iter().all(|byte| !matches!(byte, 0x80..=0xBF))
        && word.windows(2).all(|pair| pair[0].is_ascii() || pair[1].is_ascii())
}

fn high_count(word: &[u8]) -> i64 {
    word.iter().filter(|byte| !byte.is_ascii()).count() as i64
}

/// Whether a word is UTF-8, and not just by chance.
fn is_clearly_utf8(word: &[u8]) -> bool {
    let is_telling =
        |pair: &[u8]| pair[0] >= 0xE0 || pair[0].is_ascii_alphabetic() && pair[1] >= 0xC2;
    str::from_utf8(word).is_ok() && word.windows(2).any(is_telling)
}

fn is_stray(c: char) -> bool {
    matches!(c, '\u{80}'..='\u{9F}' | char::REPLACEMENT_CHARACTER)
}

/// How many characters of a word beyond ASCII decode well, and how many do not.
pub(super) fn census(word: &[u8], encoding: &'static Encoding) -> (usize, usize) {
    let text = encoding.decode_without_bom_handling(word).0;
    let bad = text.matches(is_stray).count();
    (text.chars().filter(|c| !c.is_ascii()).count() - bad, bad)
}

/// Whether a word has two of the commonest Japanese characters in Shift_JIS, and no rare ones.
fn is_brief_japanese(mut word: &[u8]) -> bool {
    let mut has_pair = false;
    while !word.is_empty() {
        // A run of dashes or bullets is the same two bytes again.
        has_pair |=
            matches!(word, [a @ 0x81..=0x98, b, c @ 0x81..=0x98, d, ..] if a != b || c != d);
        word = match word {
            [0x81..=0x98, 0x40..=0xFC, rest @ ..] | [0..=0x7F, rest @ ..] => rest,
            _ => return false,
        };
    }
    has_pair
}

/// Whether the text uses what GB18030 adds to GBK, where a digit never follows a lead byte.
pub(super) fn has_four_byte_character(mut bytes: &[u8]) -> bool {
    loop {
        bytes = match bytes {
            [0x81..=0xFE, b'0'..=b'9', 0x81..=0xFE, b'0'..=b'9', ..] => return true,
            [0x81..=0xFE, _, rest @ ..] | [_, rest @ ..] => rest,
            [] => return false,
        };
    }
}
