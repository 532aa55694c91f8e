//! Regular expressions. jq has Oniguruma's Perl syntax, which is translated for fancy-regex.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use fancy_regex::{Match, Regex, RegexBuilder};

use super::{Outcome, Stop};
use crate::value::Value;

/// How many compiled patterns are kept for the next input.
const KEPT: usize = 64;

/// The pattern, the flags, and whether the text ends in a line feed.
type Key = (String, String, bool);

thread_local! {
    static COMPILED: RefCell<HashMap<Key, Rc<Regex>>> = RefCell::default();
}

/// `test(pattern; flags)`.
pub fn test(input: &Value, pattern: &Value, flags: &Value) -> Outcome {
    let (text, regex) = prepare(input, pattern, flags)?;
    regex.is_match(text).map(Value::from).map_err(|error| unfit(pattern, error))
}

/// An array of what `match(pattern; flags)` gives.
pub fn matches(input: &Value, pattern: &Value, flags: &Value) -> Outcome {
    let (text, regex) = prepare(input, pattern, flags)?;
    let mut found = Vec::new();
    let mut offsets = Offsets { text, bytes: 0, characters: 0 };
    let mut start = Some(0);
    while let Some(at) = start {
        let groups = regex.captures_from_pos(text, at).map_err(|error| unfit(pattern, error))?;
        let Some((whole, groups)) = groups.and_then(|it| Some((it.get(0)?, it))) else { break };
        let [offset, length, string] = offsets.describe(Some(whole));
        let captures = groups.iter().zip(regex.capture_names()).skip(1).map(|(group, name)| {
            let [offset, length, string] = offsets.describe(group);
            let name = ("name", name.map(Value::from).unwrap_or_default());
            match group.is_some_and(|group| !group.range().is_empty()) {
                true => Value::object([offset, length, string, name]),
                false => Value::object([offset, string, length, name]),
            }
        });
        found.push(Value::object([offset, length, string, ("captures", captures.collect())]));
        start = match whole.range().is_empty() {
            _ if !flags.as_str().is_some_and(|flags| flags.contains('g')) => None,
            true => text[whole.end()..].chars().next().map(|next| whole.end() + next.len_utf8()),
            false => Some(whole.end()),
        };
    }
    Ok(found.into())
}

/// The text before, between and after the matches that [`matches`] gave.
pub fn between(input: &Value, matches: &Value) -> Value {
    let mut characters = input.as_str().unwrap_or_default().chars();
    let (mut parts, mut done) = (Vec::<Value>::new(), 0);
    for found in matches.as_array().unwrap_or_default() {
        let [offset, length] = ["offset", "length"]
            .map(|key| found.get(key).and_then(Value::as_f64).unwrap_or_default() as usize);
        parts
            .push(characters.by_ref().take(offset.saturating_sub(done)).collect::<String>().into());
        characters.by_ref().take(length).for_each(drop);
        done = offset.saturating_add(length);
    }
    parts.push(characters.as_str().into());
    parts.into()
}

/// Turns positions in bytes into positions in characters, counting on from the last.
struct Offsets<'a> {
    text: &'a str,
    bytes: usize,
    characters: usize,
}

impl Offsets<'_> {
    fn describe(&mut self, found: Option<Match>) -> [(&'static str, Value); 3] {
        let Some(found) = found else {
            return [("offset", (-1.0).into()), ("length", 0.0.into()), ("string", Value::Null)];
        };
        match self.text.get(self.bytes..found.start()) {
            Some(ahead) => self.characters += ahead.chars().count(),
            None => self.characters -= self.text[found.start()..self.bytes].chars().count(),
        }
        self.bytes = found.start();
        let (text, length) = (found.as_str(), found.as_str().chars().count());
        [("offset", self.characters.into()), ("length", length.into()), ("string", text.into())]
    }
}

fn prepare<'a>(input: &'a Value, pattern: &Value, flags: &Value) -> Outcome<(&'a str, Rc<Regex>)> {
    let unmatchable = || Stop::about(input, "cannot be matched, as it is not a string");
    let text = input.as_str().ok_or_else(unmatchable)?;
    let source = pattern.as_str().ok_or_else(|| Stop::about(pattern, "is not a string"))?;
    let flags = match flags {
        Value::Null => "",
        _ => flags.as_str().ok_or_else(|| Stop::about(flags, "is not a string"))?,
    };
    let key = (source.to_owned(), flags.to_owned(), text.ends_with('\n'));
    if let Some(regex) = COMPILED.with_borrow(|compiled| compiled.get(&key).cloned()) {
        return Ok((text, regex));
    }
    let mut builder = RegexBuilder::new(&translate(source, key.2));
    for flag in flags.chars() {
        match flag {
            'g' | 's' => &mut builder,
            'i' => builder.case_insensitive(true),
            'x' => builder.verbose_mode(true),
            'm' | 'p' => builder.dot_matches_new_line(true),
            'n' => builder.find_not_empty(true),
            'l' => return Err(Stop::unsupported("the flag `l` of a regular expression")),
            _ => return Err(Stop::new(format!("{flags} is not a valid modifier string"))),
        };
    }
    let regex = Rc::new(builder.build().map_err(|error| unfit(pattern, error))?);
    COMPILED.with_borrow_mut(|compiled| {
        if compiled.len() == KEPT {
            compiled.clear();
        }
        compiled.insert(key, regex.clone());
    });
    Ok((text, regex))
}

/// Oniguruma may know what fancy-regex does not, so `try` must not hide this.
fn unfit(pattern: &Value, error: fancy_regex::Error) -> Stop {
    Stop::unsupported(format!("the regular expression {pattern} ({error})"))
}

/// Respells what the two libraries read differently.
fn translate(pattern: &str, ends_in_line_feed: bool) -> String {
    let mut translated = String::new();
    let mut rest = pattern;
    while let Some(character) = rest.chars().next() {
        let after = &rest[character.len_utf8()..];
        rest = match character {
            '\\' => escape(after, &mut translated),
            '[' => class(after, &mut translated),
            _ => {
                match character {
                    // It also matches before a last line feed. Looking ahead is slow, so only then.
                    '$' if ends_in_line_feed => translated.push_str(r"(?:$|(?=\n\z))"),
                    '{' if after.starts_with(',') => translated.push_str(r"\{"),
                    _ => translated.push(character),
                }
                after
            }
        };
    }
    translated
}

/// Translates what follows a backslash, and gives the rest.
fn escape<'a>(text: &'a str, translated: &mut String) -> &'a str {
    let (escaped, rest) = text.split_at(text.ceil_char_boundary(1));
    match escaped {
        "Q" => {
            let (quoted, rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
            translated.extend(quoted.chars().map(|it| format!(r"\x{{{:x}}}", u32::from(it))));
            return rest;
        }
        "Z" => translated.push_str(r"(?=\n?\z)"),
        "h" | "H" | "u" | "U" | "v" | "<" | ">" => translated.push_str(escaped),
        _ => translated.extend([r"\", escaped]),
    }
    rest
}

/// Translates what follows a `[`, and gives the rest. Classes neither nest nor intersect in Perl's
/// syntax, spaces count in them, and POSIX's names cover all of Unicode.
fn class<'a>(text: &'a str, translated: &mut String) -> &'a str {
    let members = text.strip_prefix('^').unwrap_or(text);
    translated.push_str(if text.starts_with('^') { "[^" } else { "[" });
    let mut rest = members;
    // A hyphen makes a range only between two single characters, the first of which ends no range.
    let is_set = |text: &str| {
        matches!(text.as_bytes(), [b'\\', b'd' | b'D' | b's' | b'S' | b'w' | b'W', ..])
    };
    let (mut can_start_range, mut is_in_range) = (false, false);
    while let Some(character) = rest.chars().next() {
        if let Some((name, after)) = rest.strip_prefix("[:").and_then(|it| it.split_once(":]")) {
            let (negation, name) = name.strip_prefix('^').map_or(("", name), |name| ("^", name));
            translated.push_str(&format!("[{negation}{}]", posix_class(name)));
            (rest, can_start_range) = (after, false);
            continue;
        }
        let is_first = rest.len() == members.len();
        let is_single = !is_set(rest);
        rest = &rest[character.len_utf8()..];
        let is_range =
            character == '-' && can_start_range && !rest.starts_with(']') && !is_set(rest);
        (can_start_range, is_in_range) = (is_single && !is_range && !is_in_range, is_range);
        match character {
            '-' if is_range => translated.push('-'),
            ']' if !is_first => {
                translated.push(']');
                break;
            }
            '\\' => rest = escape(rest, translated),
            '[' | ']' | '-' | '&' | '~' | ' ' | '#' => {
                translated.push_str(&format!(r"\x{:x}", u32::from(character)));
            }
            _ => translated.push(character),
        }
    }
    rest
}

fn posix_class(name: &str) -> &'static str {
    match name {
        "alnum" => r"\p{Alphabetic}\d",
        "alpha" => r"\p{Alphabetic}",
        "ascii" => r"\x00-\x7f",
        "blank" => r"\p{Zs}\t",
        "cntrl" => r"\p{Cc}",
        "digit" => r"\d",
        "graph" => r"[^\s\p{Cc}\p{Cn}]",
        "lower" => r"\p{Lowercase}",
        "print" => r"[^\p{Cc}\p{Cn}]",
        "punct" => r"\p{P}\p{S}",
        "space" => r"\s",
        "upper" => r"\p{Uppercase}",
        "word" => r"\w",
        "xdigit" => "0-9A-Fa-f",
        _ => r"\p{unknown POSIX class}",
    }
}
