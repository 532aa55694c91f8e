//! The part of a text of any length that fits in an answer.

use super::{count_lines, push_bounded};
use crate::cost::{cost, end_within, start_within};

/// Which part is shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Keep {
    Start,
    /// Some of the start and more of the end, where a build or a test run gives its verdict.
    Ends,
    /// At most this many lines of the end.
    Last(usize),
}

#[derive(Debug)]
pub(super) struct Excerpt {
    keep: Keep,
    /// More bytes than the budget's characters can take.
    capacity: usize,
    start: String,
    end: String,
    lines: u64,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Shown {
    pub text: String,
    /// What was left out, if anything was.
    pub note: Option<String>,
    /// The character at which the text stops, if only its start is shown.
    pub resume_at: Option<usize>,
}

impl Excerpt {
    pub fn new(keep: Keep, budget: usize) -> Self {
        Self { keep, capacity: 4 * budget + 8, start: String::new(), end: String::new(), lines: 0 }
    }

    pub fn push(&mut self, text: &str) {
        self.lines += count_lines(text);
        if self.start.len() < self.capacity {
            self.start.push_str(text);
        }
        push_bounded(&mut self.end, text, self.capacity);
    }

    pub fn finish(&self, room: usize) -> Shown {
        let wanted = match self.keep {
            Keep::Last(lines) => last_lines(&self.end, lines),
            Keep::Start | Keep::Ends => &self.end,
        };
        let fits = cost(wanted) <= room;
        let total = self.lines;
        if fits && count_lines(wanted) == total {
            return Shown { text: wanted.to_owned(), ..Shown::default() };
        }
        match self.keep {
            Keep::Last(_) => {
                let text = last_chars(wanted, room).to_owned();
                let cut = if fits { "" } else { ", cut to fit" };
                let note = format!("the last {} of {total} lines{cut}", count_lines(&text));
                Shown { text, note: Some(note), resume_at: None }
            }
            Keep::Start => {
                let start = first_chars(&self.start, room);
                let note = format!("cut after {} of {total} lines", count_lines(start));
                Shown {
                    text: ended(start),
                    note: Some(note),
                    resume_at: Some(start.chars().count()),
                }
            }
            Keep::Ends => {
                let start = first_chars(&self.start, room / 4);
                let end = last_chars(&self.end, room - room / 4);
                let missing = match total.saturating_sub(count_lines(start) + count_lines(end)) {
                    0 => "part of a line".to_owned(),
                    lines => format!("{lines} of {total} lines"),
                };
                let text = format!("{}[... {missing} left out ...]\n{end}", ended(start));
                Shown { text, note: Some("cut to fit".to_owned()), resume_at: None }
            }
        }
    }
}

fn ended(text: &str) -> String {
    format!("{}\n", text.strip_suffix('\n').unwrap_or(text))
}

fn last_lines(text: &str, lines: usize) -> &str {
    text.rmatch_indices('\n').nth(lines).map_or(text, |(end, _)| &text[end + 1..])
}

/// What fits in `room`, in whole lines unless that wastes over half of it.
fn first_chars(text: &str, room: usize) -> &str {
    let end = start_within(text, room).len();
    let line_end = text[..end].rfind('\n').filter(|&at| at >= end / 2 && end < text.len());
    &text[..line_end.map_or(end, |line_end| line_end + 1)]
}

/// As [`first_chars`], from the end.
fn last_chars(text: &str, room: usize) -> &str {
    let (before, end) = text.split_at(text.len() - end_within(text, room).len());
    if before.is_empty() || before.ends_with('\n') {
        return end;
    }
    end.find('\n').filter(|&at| at < end.len() / 2).map_or(end, |at| &end[at + 1..])
}

#[cfg(test)]
mod tests {
    use super::{Excerpt, Keep, Shown};

    fn numbers(keep: Keep, count: usize, room: usize) -> Shown {
        let mut excerpt = Excerpt::new(keep, room);
        (1..=count).for_each(|number| excerpt.push(&format!("{number}\n")));
        excerpt.finish(room)
    }

    #[test]
    fn shows_everything_that_fits() {
        for keep in [Keep::Start, Keep::Ends, Keep::Last(3), Keep::Last(9)] {
            assert_eq!(numbers(keep, 3, 7), Shown { text: "1\n2\n3\n".into(), ..Shown::default() });
        }
    }

    #[test]
    fn says_what_it_leaves_out() {
        let ends = numbers(Keep::Ends, 9999, 20).text;
        assert_eq!(ends, "1\n2\n[... 9994 of 9999 lines left out ...]\n9997\n9998\n9999\n");
        let last = numbers(Keep::Last(2), 9999, 16);
        assert_eq!(
            (&*last.text, &*last.note.unwrap()),
            ("9998\n9999\n", "the last 2 of 9999 lines")
        );
        let start = numbers(Keep::Start, 9999, 5);
        assert_eq!((&*start.text, start.resume_at), ("1\n2\n", Some(4)));
    }

    #[test]
    fn cuts_one_long_line_between_characters() {
        let mut excerpt = Excerpt::new(Keep::Ends, 20);
        excerpt.push(&format!("{}\n", "한".repeat(5000)));
        assert_eq!(
            excerpt.finish(20).text,
            "한한\n[... part of a line left out ...]\n한한한한한\n"
        );
    }
}
