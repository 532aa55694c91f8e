//! The events of a YAML text, from either of two parsers.
//!
//! One follows the standard and the other follows libyaml. Each refuses some files that real programs
//! read, so neither is enough alone.

use std::collections::HashMap;
use std::io::Read;

use granit_parser as standard;
use libyaml_safer as libyaml;

use super::{MAX_DEPTH, Place, fault, too_deep};
use crate::data::Fault;

pub enum Event<'a> {
    Sequence(Properties),
    Mapping(Properties),
    End,
    Scalar { text: &'a str, is_plain: bool, properties: Properties },
    Alias(usize),
}

pub struct Properties {
    /// A number for its anchor, or 0 if it has none.
    pub anchor: usize,
    pub tag: Option<String>,
}

/// Why the events stopped.
pub enum Failure {
    Parser(Fault),
    Receiver(Fault),
}

pub type Receiver<'a> = &'a mut dyn FnMut(Event, Place) -> Result<(), Fault>;

/// Reads YAML 1.2.
pub fn standard(text: &str, receive: Receiver) -> Result<(), Failure> {
    use standard::Event as Theirs;
    let options = standard::options! {
        block_scalar_eof_without_line_feed: true,
        flow_nesting_limit: MAX_DEPTH + 1,
        block_nesting_limit: MAX_DEPTH + 1,
    };
    let place = |marker: &standard::Marker| (marker.line(), marker.col() + 1);
    for event in standard::Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| match error.kind() {
            standard::ErrorKind::RecursionLimitExceeded => {
                Failure::Receiver(too_deep(place(error.marker())))
            }
            _ => Failure::Parser(fault(place(error.marker()), error.info())),
        })?;
        let properties = Properties {
            anchor: event.anchor_id().unwrap_or(0),
            tag: event.tag().map(|tag| spelt([tag.handle(), tag.suffix()].concat())),
        };
        let event = match &event {
            Theirs::SequenceStart { .. } => Event::Sequence(properties),
            Theirs::MappingStart { .. } => Event::Mapping(properties),
            Theirs::SequenceEnd { .. } | Theirs::MappingEnd { .. } => Event::End,
            Theirs::Scalar { value: text, style, .. } => {
                let is_plain = matches!(style, standard::ScalarStyle::Plain { .. });
                Event::Scalar { text, is_plain, properties }
            }
            Theirs::Alias { anchor_id, .. } => Event::Alias(*anchor_id),
            _ => continue,
        };
        receive(event, place(&span.start)).map_err(Failure::Receiver)?;
    }
    Ok(())
}

/// Reads what libyaml does, and so PyYAML, Ruby and Go.
pub fn libyaml(text: &str, receive: Receiver) -> Result<(), Failure> {
    use libyaml::EventData as Theirs;
    let place = |mark: libyaml::Mark| (mark.line as usize + 1, mark.column as usize + 1);
    // The crate panics on a tag that a comma follows, and on some texts that end in mid-line.
    let has_comma = |word: &str| word.split_once('!').is_some_and(|(_, tag)| tag.contains(','));
    if text.split([' ', '\t', '\n']).any(has_comma) {
        return Err(Failure::Parser(fault((1, 1), "a comma follows a tag")));
    }
    let line_end: &[u8] = if text.ends_with('\n') { b"" } else { b"\n" };
    let mut parser = libyaml::Parser::new();
    parser.set_input(text.as_bytes().chain(line_end));
    let (mut anchors, mut count) = (HashMap::new(), 0);
    loop {
        let event = parser.parse().map_err(|error| {
            Failure::Parser(fault(error.problem_mark().map_or((1, 1), place), error.problem()))
        })?;
        let start = place(event.start_mark);
        let mut properties = |anchor: &Option<String>, tag: &Option<String>| {
            let anchor = anchor.as_ref().map_or(0, |name| {
                count += 1;
                anchors.insert(name.clone(), count);
                count
            });
            Properties { anchor, tag: tag.clone().map(spelt) }
        };
        let event = match &event.data {
            Theirs::SequenceStart { anchor, tag, .. } => Event::Sequence(properties(anchor, tag)),
            Theirs::MappingStart { anchor, tag, .. } => Event::Mapping(properties(anchor, tag)),
            Theirs::SequenceEnd | Theirs::MappingEnd => Event::End,
            Theirs::Scalar { anchor, tag, value: text, style, .. } => {
                let is_plain = *style == libyaml::ScalarStyle::Plain;
                Event::Scalar { text, is_plain, properties: properties(anchor, tag) }
            }
            Theirs::Alias { anchor } => match anchors.get(anchor) {
                Some(anchor) => Event::Alias(*anchor),
                None => return Err(Failure::Parser(fault(start, "an alias has no anchor"))),
            },
            Theirs::StreamEnd => return Ok(()),
            Theirs::StreamStart { .. }
            | Theirs::DocumentStart { .. }
            | Theirs::DocumentEnd { .. } => {
                anchors.clear();
                continue;
            }
        };
        receive(event, start).map_err(Failure::Receiver)?;
    }
}

/// A tag as it is written where no `%TAG` shortens it.
fn spelt(tag: String) -> String {
    match tag.strip_prefix("tag:yaml.org,2002:") {
        Some(name) => format!("!!{name}"),
        None if tag.starts_with('!') => tag,
        None => format!("!<{tag}>"),
    }
}
