//! Suggestions for misspelt names.

use strsim::osa_distance;

/// The comparison is quadratic, and no valid name is longer than this.
const MAX_NAME_CHARS: usize = 80;
/// Endings that a name is often typed without.
const UNITS: [&str; 2] = ["sec", "mb"];

/// The candidate of which `name` is a likely misspelling, if there is one. A name that merely looks
/// like a candidate, or starts like one, usually means something else.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if name.chars().nth(MAX_NAME_CHARS).is_some() {
        return None;
    }
    let typed = words(name);
    let scored = candidates.into_iter().filter_map(|candidate| {
        let likeness = strsim::jaro_winkler(name, candidate);
        Some((slips(&typed, candidate)?, -likeness, candidate))
    });
    let best = scored.min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    best.map(|(.., candidate)| candidate)
}

fn words(name: &str) -> Vec<String> {
    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}

/// How many slips of the hand turn `candidate` into the `typed` words; none if slips do not explain it.
fn slips(typed: &[String], candidate: &str) -> Option<usize> {
    let meant = words(candidate);
    let (whole, whole_meant) = (typed.concat(), meant.concat());
    if whole == whole_meant {
        return Some(0);
    }
    let lacks_unit = meant
        .split_last()
        .is_some_and(|(last, rest)| UNITS.contains(&last.as_str()) && rest.concat() == whole);
    let lacks_group = candidate.split_once('.').is_some_and(|(_, key)| words(key) == typed);
    if lacks_unit || lacks_group {
        return Some(1);
    }
    if typed.len() != meant.len() {
        return (osa_distance(&whole, &whole_meant) == 1).then_some(1);
    }
    let each = typed.iter().zip(&meant).map(|(typed, meant)| slips_in_word(typed, meant));
    each.sum::<Option<usize>>().filter(|&slips| slips <= 2)
}

fn slips_in_word(typed: &str, meant: &str) -> Option<usize> {
    let length = typed.chars().count().max(meant.chars().count());
    let starts_alike = typed.chars().next() == meant.chars().next();
    // Short words that differ only in their first letter, such as `sort` and `port`, are other words.
    let rhymes = !starts_alike && typed.chars().skip(1).eq(meant.chars().skip(1));
    let most = match length {
        ..=4 if rhymes => 0,
        8.. if starts_alike => 2,
        _ => 1,
    };
    Some(osa_distance(typed, meant)).filter(|&slips| slips <= most)
}

/// A question to append to a sentence, or nothing if no candidate is near.
pub fn did_you_mean<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, candidates).map(|name| format!(" Did you mean `{name}`?")).unwrap_or_default()
}
