//! Arguments as a person must see them to judge a call.

use serde_json::{Map, Value};

/// A longer value loses its middle, visibly.
const MAX_VALUE_CHARS: usize = 4000;

/// One argument a line. A value is JSON, so that it cannot pose as another line of the question.
pub(super) fn arguments(arguments: &Map<String, Value>) -> String {
    if arguments.is_empty() {
        return "  (no arguments)\n".to_owned();
    }
    let line = |(name, value): (&String, &Value)| {
        format!("  {}: {}\n", harmless(name), shortened(&harmless(&value.to_string())))
    };
    arguments.iter().map(line).collect()
}

/// A stranger's text, with whatever would move a terminal's cursor, reorder text or take no room
/// spelt out.
pub fn harmless(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        let is_unseen = matches!(character,
            '\u{AD}' | '\u{61C}' | '\u{200B}'..='\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2060}'..='\u{206F}'
            | '\u{180E}' | '\u{3164}' | '\u{FE00}'..='\u{FE0F}' | '\u{FEFF}' | '\u{E0000}'..='\u{E007F}');
        if is_unseen || character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

fn shortened(text: &str) -> String {
    let hidden = text.chars().count().saturating_sub(MAX_VALUE_CHARS);
    if hidden == 0 {
        return text.to_owned();
    }
    let start: String = text.chars().take(MAX_VALUE_CHARS / 2).collect();
    let end: String = text.chars().skip(MAX_VALUE_CHARS / 2 + hidden).collect();
    format!("{start}\n  [{hidden} CHARACTERS ARE NOT SHOWN]\n  {end}")
}
