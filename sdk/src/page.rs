//! Text that stays within the call's output budget.

use crate::{context, cost};

/// Room kept for the footer that says how to go on.
const FOOTER_CHARS: usize = 300;

/// Collects lines until the output budget is spent, so that a tool stops between two items and can
/// say where to resume. Text that overruns the budget is cut by the host instead.
#[derive(Debug)]
pub struct Page {
    text: String,
    room: usize,
}

impl Default for Page {
    fn default() -> Self {
        Self::new()
    }
}

impl Page {
    /// A page as large as this call's budget, less room for a footer.
    pub fn new() -> Self {
        let budget = context::output_budget();
        Self::with_room(budget - FOOTER_CHARS.min(budget / 2))
    }

    /// A page whose lines may [cost](crate::cost) so much.
    pub fn with_room(room: usize) -> Self {
        Self { text: String::with_capacity(room.min(8 << 10)), room }
    }

    /// What the further lines may cost.
    pub fn room(&self) -> usize {
        self.room
    }

    /// Whether nothing has been added.
    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// Adds a line if it fits, and says whether it did. The first line always fits, so that paging
    /// makes progress.
    #[must_use]
    pub fn push(&mut self, line: &str) -> bool {
        let needed = cost::line_cost(line);
        if needed > self.room && !self.is_empty() {
            return false;
        }
        self.room = self.room.saturating_sub(needed);
        self.text.push_str(line);
        self.text.push('\n');
        true
    }

    /// The lines, then `footer`, which may be empty.
    pub fn finish(mut self, footer: &str) -> String {
        if footer.is_empty() {
            self.text.pop();
        }
        self.text + footer
    }
}

#[cfg(test)]
mod tests {
    use super::Page;

    #[test]
    fn counts_the_cost_and_always_takes_one_line() {
        let mut page = Page::with_room(12);
        assert!(page.push("éé") && page.push("éé") && !page.push("x"));
        assert_eq!(page.finish("[more]"), "éé\néé\n[more]");
        assert!(Page::with_room(1).push("too long"));
    }
}
