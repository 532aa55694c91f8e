//! One line of the ssh config, and the forms that its values take.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use crate::Error;

pub(in crate::ssh) struct Line {
    /// In lower case, and under today's name.
    pub keyword: String,
    /// The keyword as the file spells it.
    pub written: String,
    /// Never empty.
    pub values: Vec<String>,
    /// The file and the line's number. An argument of the call has none.
    pub place: Option<(PathBuf, usize)>,
}

impl Line {
    pub fn value(&self) -> &str {
        &self.values[0]
    }

    pub fn file(&self) -> Option<&Path> {
        self.place.as_ref().map(|(file, _)| &**file)
    }

    /// Whether the value is this word, in any case.
    pub fn is(&self, word: &str) -> bool {
        self.value().eq_ignore_ascii_case(word)
    }

    pub fn is_proxy_command(&self) -> bool {
        self.written.eq_ignore_ascii_case("proxycommand")
    }

    /// Where the line is, and its keyword.
    pub fn label(&self) -> String {
        match &self.place {
            Some((file, number)) => format!("{} line {number}: {}", file.display(), self.written),
            None => format!("`{}`", self.written),
        }
    }

    /// `fault` goes on from the keyword, as in "is not valid".
    pub fn fault(&self, fault: &str) -> Error {
        Error::Invalid(format!("{} {fault}", self.label()))
    }

    /// `yes`, `no` or one of `others`.
    pub fn choice(&self, others: &[&'static str]) -> Result<&'static str, Error> {
        let flags = [("yes", "yes"), ("true", "yes"), ("no", "no"), ("false", "no")];
        let mut words = flags.into_iter().chain(others.iter().map(|&word| (word, word)));
        words.find(|(word, _)| self.is(word)).map(|(_, meaning)| meaning).ok_or_else(|| {
            let words = [&["yes", "no"], others].concat().join(", ");
            self.fault(&format!("takes one of {words}, not {:?}", self.value()))
        })
    }

    pub fn number<T: FromStr>(&self) -> Result<T, Error> {
        self.value().parse().map_err(|_| self.invalid(self.value()))
    }

    /// A time such as `90` or `1m30s`. Zero and `none` are no time.
    pub fn time(&self, text: &str) -> Result<Option<Duration>, Error> {
        if text == "none" {
            return Ok(None);
        }
        let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400), ('w', 604_800)];
        let seconds = scaled(text, &units).ok_or_else(|| self.invalid(text))?;
        Ok((seconds > 0).then(|| Duration::from_secs(seconds.min(u32::MAX.into()))))
    }

    /// A number of bytes such as `512M`. Zero and `default` are no size.
    pub fn size(&self) -> Result<Option<u64>, Error> {
        if self.is("default") {
            return Ok(None);
        }
        let units = [('b', 1), ('k', 1 << 10), ('m', 1 << 20), ('g', 1 << 30), ('t', 1 << 40)];
        let bytes = scaled(self.value(), &units).ok_or_else(|| self.invalid(self.value()))?;
        Ok((bytes > 0).then_some(bytes))
    }

    fn invalid(&self, text: &str) -> Error {
        self.fault(&format!("has the value {text:?}, which is not valid"))
    }
}

/// The sum of numbers that each end in a unit or in none.
fn scaled(text: &str, units: &[(char, u64)]) -> Option<u64> {
    let text = text.to_ascii_lowercase();
    let parts = text.split_inclusive(char::is_alphabetic).map(|part| {
        let with_unit = units.iter().find_map(|&(unit, by)| Some((part.strip_suffix(unit)?, by)));
        let (number, by) = with_unit.unwrap_or((part, 1));
        number.parse().ok().filter(|number| *number >= 0.0).map(|number: f64| number * by as f64)
    });
    parts.sum::<Option<f64>>().map(|sum| sum as u64)
}

/// Splits at blanks outside quotes, up to a comment. None if a quote is not closed.
pub(super) fn words(text: &str) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match (character, quote) {
            ('#', None) if word.is_none() => break,
            (' ' | '\t', None) => words.extend(word.take()),
            ('"' | '\'', None) => (quote, word) = (Some(character), Some(word.unwrap_or_default())),
            _ if quote == Some(character) => quote = None,
            ('\\', _) => {
                let escaped = characters
                    .next_if(|next| "\"'\\".contains(*next) || *next == ' ' && quote.is_none());
                word.get_or_insert_default().push(escaped.unwrap_or('\\'));
            }
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}
