//! An encoding that was guessed, how far it can be trusted, and what else the file may be in.

use std::collections::BTreeSet;

use encoding_rs::{EUC_KR, Encoding, GB18030, GBK};
use memchr::memmem;

use super::Charset;
use super::legacy::{self, Words};
use crate::Error;

/// How many lines of a caller's text are looked for in a file.
const MOST_LINES: usize = 32;

/// So many bytes beyond ASCII do not occur in a file by chance.
const TELLING_BYTES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Candidate {
    charset: Charset,
    /// Equal for candidates that give the same text.
    reading: u64,
}

/// The encodings that a file may be in, when nothing declares one.
#[derive(Clone, Debug)]
pub(super) struct Guess {
    /// All that can decode it, best first.
    ranked: Vec<Candidate>,
    /// How many of those its bytes alone cannot tell apart.
    close: usize,
    /// Those that all the evidence so far leaves, best first. Never empty.
    likely: Vec<Candidate>,
}

impl Guess {
    pub fn new(bytes: &[u8]) -> Self {
        let words = Words::of(bytes);
        let ranking = words.rank();
        let candidate = |&encoding: &&'static Encoding| {
            let is_wider = encoding == GBK && legacy::has_four_byte_character(bytes);
            let charset = if is_wider { GB18030 } else { encoding }.into();
            Candidate { charset, reading: words.reading(encoding) }
        };
        let ranked: Vec<Candidate> = ranking.encodings.iter().map(candidate).collect();
        let mut likely: Vec<Candidate> = Vec::new();
        for it in &ranked[..ranking.close] {
            // A rare code page is no rival while a common one gives the same text.
            let is_covered = likely.iter().any(|common| common.reading == it.reading);
            if !(is_covered && legacy::RARE.contains(&it.charset.encoding())) {
                likely.push(*it);
            }
        }
        Self { ranked, close: ranking.close, likely }
    }

    /// The best guess.
    pub fn charset(&self) -> Charset {
        self.likely[0].charset
    }

    /// The charsets that are not ruled out, best first.
    pub fn likely(&self) -> impl Iterator<Item = Charset> {
        self.likely.iter().map(|it| it.charset)
    }

    /// Whether one of them gives another text.
    pub fn is_doubtful(&self) -> bool {
        self.likely.iter().any(|it| it.reading != self.likely[0].reading)
    }

    /// The best of the charsets that give another text.
    pub fn runner_up(&self) -> Option<Charset> {
        let mut all = self.likely.iter().chain(&self.ranked);
        all.find(|it| it.reading != self.likely[0].reading).map(|it| it.charset)
    }

    /// Keeps the likely charsets that are among `encodings`, if any is.
    pub fn prefer(&mut self, encodings: &[&'static Encoding]) {
        let family = |encoding| if encoding == GB18030 { GBK } else { encoding };
        let is_named = |it: &Candidate| {
            encodings.iter().any(|&named| family(named) == family(it.charset.encoding()))
        };
        if self.likely.iter().any(is_named) {
            self.likely.retain(is_named);
        }
    }

    /// Keeps the charsets in which `bytes` hold the most lines of `texts`. A caller who knows what
    /// the file says outweighs its surroundings, and with enough text, its score too.
    pub fn expect<'a>(&mut self, bytes: &[u8], texts: impl Iterator<Item = &'a str>) {
        let lines = texts.flat_map(|text| text.split(['\n', '\r', char::REPLACEMENT_CHARACTER]));
        let lines: Vec<&str> =
            lines.map(str::trim).filter(|line| !line.is_ascii()).take(MOST_LINES).collect();
        if lines.is_empty() {
            return;
        }
        let beyond_ascii = |bytes: &[u8]| bytes.iter().filter(|byte| !byte.is_ascii()).count();
        let found = |it: &Candidate| {
            let encoded = lines.iter().filter_map(|line| it.charset.encode(line).ok());
            encoded.filter(|line| memmem::find(bytes, line).is_some()).collect::<Vec<_>>()
        };
        let telling = TELLING_BYTES.min(beyond_ascii(bytes).div_ceil(2));
        let rounds =
            [(&self.likely[..], 1), (&self.ranked[..self.close], 1), (&self.ranked, telling)];
        let best = rounds.into_iter().find_map(|(candidates, least)| {
            let count = |it: &Candidate| {
                let lines = found(it);
                let size: usize = lines.iter().map(|line| beyond_ascii(line)).sum();
                (size >= least).then_some((lines.len(), *it))
            };
            let counted: Vec<_> = candidates.iter().filter_map(count).collect();
            let most = counted.iter().map(|it| it.0).max()?;
            Some(counted.into_iter().filter(|it| it.0 == most).map(|it| it.1).collect())
        });
        if let Some(best) = best {
            self.likely = best;
        }
    }

    /// Whether `new` can be written into `text` without the risk that it is stored wrongly.
    pub fn is_safe_to_add(&self, text: &str, new: &str) -> bool {
        let (best, mut characters) = (self.likely[0], BTreeSet::new());
        characters.extend(new.chars().filter(|c| !c.is_ascii()));
        let code = |it: Candidate, c: char| {
            it.charset.encode(c.encode_utf8(&mut [0; 4])).ok().map(|bytes| bytes.into_owned())
        };
        self.likely[1..].iter().all(|&rival| {
            let rules_out = |&c: &char| speaks_for(c, best, rival) && code(rival, c).is_none();
            let is_harmless = |&c: &char| match code(rival, c) {
                None if rival.reading == best.reading => true,
                // A character that the file has is stored as the file stores it.
                other => other == code(best, c) || text.contains(c),
            };
            characters.iter().any(rules_out) || characters.iter().all(is_harmless)
        })
    }

    /// Whether a change of ASCII alone leaves all other characters whole, in each likely charset.
    /// The second byte of a Chinese or Japanese character can look like a letter or a backslash.
    pub fn keeps_characters(&self, before: &[u8], after: &[u8]) -> bool {
        self.likely().skip(1).filter(|it| !it.encoding().is_single_byte()).all(|charset| {
            let [before, after] = [before, after].map(|bytes| charset.decode(bytes));
            let is_wide = |c: &char| !c.is_ascii();
            before.chars().filter(is_wide).eq(after.chars().filter(is_wide))
        })
    }

    /// The error for a change that depends on the guess. It shows how a line of `bytes` reads in each
    /// charset, so that the caller can tell which is right.
    pub fn refusal(&self, bytes: &[u8]) -> Error {
        let start = Encoding::ascii_valid_up_to(bytes);
        let lead = bytes[..start].iter().rev().take(12).take_while(|&&byte| byte >= b' ').count();
        let rest = bytes[start..].iter().take(160).take_while(|&&byte| byte >= b' ').count();
        let reading = |charset: Charset| {
            let text = charset.decode(&bytes[start - lead..start + rest]);
            format!("\n  {charset}: {}", text.trim().chars().take(50).collect::<String>())
        };
        Error::Invalid(format!(
            "the encoding is a doubtful guess, and a wrong one would damage the text. Name the \
             right one as `encoding`, or as `charset` in .editorconfig. It reads in{}",
            self.likely().take(12).map(reading).collect::<String>()
        ))
    }
}

/// Whether someone who writes `c`, which the rival lacks, shows that the file is in the best guess.
/// A language's own letters do. A symbol or a foreign word could be added to any file.
fn speaks_for(c: char, best: Candidate, rival: Candidate) -> bool {
    let [best, rival] = [best, rival].map(|it| it.charset.encoding());
    best == EUC_KR && ('가'..='힣').contains(&c)
        || c.is_alphabetic() && legacy::is_latin(best) && legacy::is_latin(rival)
}
