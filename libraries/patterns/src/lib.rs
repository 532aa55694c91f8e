//! Regexes that find either Unicode spelling of a letter.
//!
//! A keyboard gives `é` as one character, but a file may hold it as `e` and an accent, which looks
//! the same.
#![forbid(unsafe_code)]

use std::borrow::Cow;

use regex_syntax::ast::parse::Parser;
use regex_syntax::ast::{self, Ast, LiteralKind, Visitor};
use unicode_normalization::{UnicodeNormalization, is_nfc};

/// The pattern, in which each composed letter also matches its decomposed spelling. A letter in a
/// class or written as an escape stays as it is, and so does a pattern that is not valid.
pub fn with_decomposed_letters(pattern: &str) -> Cow<'_, str> {
    if !pattern.chars().any(is_composed) {
        return pattern.into();
    }
    let widener = Widener { pattern, copied: 0, widened: String::new() };
    let widened = Parser::new().parse(pattern).ok().and_then(|ast| ast::visit(&ast, widener).ok());
    widened.map_or(pattern.into(), Cow::Owned)
}

/// Whether a match of decomposed text stops inside a letter that `rest` goes on with, as `하` would
/// inside `한`.
pub fn splits_a_letter(found: &str, rest: &str) -> bool {
    let with_next = found.chars().chain(rest.chars().take(1));
    !rest.is_empty() && !is_nfc(found) && with_next.nfc().count() == found.nfc().count()
}

fn is_composed(letter: char) -> bool {
    !letter.is_ascii() && letter.nfd().nth(1).is_some()
}

struct Widener<'a> {
    pattern: &'a str,
    /// How much of `pattern` is in `widened`.
    copied: usize,
    widened: String,
}

impl Visitor for Widener<'_> {
    type Output = String;
    type Err = ();

    fn visit_pre(&mut self, node: &Ast) -> Result<(), ()> {
        if let Ast::Literal(literal) = node
            && literal.kind == LiteralKind::Verbatim
            && is_composed(literal.c)
        {
            let before = &self.pattern[self.copied..literal.span.start.offset];
            let parts = String::from_iter(literal.c.nfd());
            self.widened += &format!("{before}(?:{}|{})", literal.c, regex_syntax::escape(&parts));
            self.copied = literal.span.end.offset;
        }
        Ok(())
    }

    fn finish(self) -> Result<String, ()> {
        Ok(self.widened + &self.pattern[self.copied..])
    }
}
