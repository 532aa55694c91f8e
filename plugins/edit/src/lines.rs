//! Line numbers and offsets, each from the other.

use std::ops::Range;

use toolcell_sdk::text::LineEnd;

/// Where each line of a text starts. Lines count from 0, and include their ends.
pub struct LineIndex {
    /// The start of each line, and then the end of the text.
    starts: Vec<usize>,
}

impl LineIndex {
    pub fn new(text: &str) -> Self {
        Self::ending_in(text, LineEnd::terminator(text))
    }

    pub fn ending_in(text: &str, terminator: u8) -> Self {
        let lines = text.split_inclusive(char::from(terminator));
        let ends = lines.scan(0, |at, line| {
            *at += line.len();
            Some(*at)
        });
        Self { starts: [0].into_iter().chain(ends).collect() }
    }

    /// The number of lines.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// The offsets of a run of lines.
    pub fn span(&self, lines: Range<usize>) -> Range<usize> {
        self.starts[lines.start]..self.starts[lines.end]
    }

    /// The line that holds an offset.
    pub fn line_at(&self, offset: usize) -> usize {
        self.starts.partition_point(|&start| start <= offset) - 1
    }
}
