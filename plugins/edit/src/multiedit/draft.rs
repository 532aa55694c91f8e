//! A file under many edits, in which an edit costs only as much as the lines near its matches.
//!
//! The file is a linked list of lines. An edit is planned by the usual rules in a view that holds
//! just the lines where it can match. At the end, the changes become one set of splices.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;
use std::ops::Range;

use toolcell_sdk::prelude::*;
use toolcell_sdk::text::{Document, Splices};

use super::index::Index;

/// A file with more lines would need too much memory.
const MOST_LINES: usize = 2 << 20;

/// A line is searched again whenever it changes, so a file with longer ones gains nothing.
const LONGEST_LINE: usize = 16 << 10;

/// Offsets into the original text, and beyond its end, into the text that was added.
type Piece = Range<usize>;

struct Line {
    /// Empty once the line is gone.
    pieces: Vec<Piece>,
    above: Option<usize>,
    below: Option<usize>,
    /// The line of the original text at or after which it stands.
    origin: usize,
}

pub struct Draft<'a> {
    original: &'a str,
    added: String,
    /// The first are those of the original text, in order.
    lines: Vec<Line>,
    top: Option<usize>,
    index: Index<'a>,
    view: Document,
    /// The runs of neighbouring lines that the view holds.
    shown: Vec<Vec<usize>>,
}

impl<'a> Draft<'a> {
    /// A draft in which the `sought` texts can be found. `None` if the file does not suit one.
    pub fn new(document: &'a Document, sought: impl Iterator<Item = &'a str>) -> Option<Self> {
        let original = document.text();
        let all = || original.split_inclusive('\n');
        let count = all().count();
        if !(2..=MOST_LINES).contains(&count) || all().any(|line| line.len() > LONGEST_LINE) {
            return None;
        }
        let (mut index, mut lines, mut at) = (Index::new(sought)?, Vec::with_capacity(count), 0);
        for (origin, text) in all().enumerate() {
            index.add(origin, origin, text);
            let (above, below) = (origin.checked_sub(1), Some(origin + 1).filter(|&it| it < count));
            let pieces = std::iter::once(at..at + text.len()).collect();
            lines.push(Line { pieces, above, below, origin });
            at += text.len();
        }
        let (added, view, shown) = (String::new(), document.stand_in(), Vec::new());
        Some(Self { original, added, lines, top: Some(0), index, view, shown })
    }

    /// The lines that were last shown.
    pub fn view(&self) -> &Document {
        &self.view
    }

    pub fn show_all(&mut self) -> Result<()> {
        self.show(vec![self.down_from(self.top).collect()])
    }

    /// Shows every place where `sought` can match, with a line to spare on each side.
    pub fn show_matches(&mut self, sought: &str) -> Result<()> {
        let reach = sought.matches(['\n', '\r']).count() + 2;
        let Some(holders) = self.index.rarest(sought) else { return self.show_all() };
        holders.lines.retain(|&line| !self.lines[line].pieces.is_empty());
        if holders.lines.len().saturating_mul(reach) > self.lines.len() {
            return self.show_all();
        }
        let holders = holders.lines.clone();
        let near = holders.into_iter().flat_map(|line| self.around(line, reach)).collect();
        self.show(self.runs_of(&near))
    }

    /// Shows the lines from the one at `offset` in the view down to the last that holds `marker`, or
    /// to the first that is just the marker.
    pub fn show_down_to(&mut self, offset: usize, marker: &str) -> Result<()> {
        let mut ends = self.shown.iter().flatten().scan(0, |end, &line| {
            *end += self.length(line);
            Some((line, *end))
        });
        let first = ends.find(|(_, end)| *end > offset).map(|(line, _)| line);
        let last_origin = self.index.rarest(marker).map_or(usize::MAX, |it| it.last_origin);
        let mut run: Vec<usize> = first.and_then(|it| self.lines[it].above).into_iter().collect();
        for line in self.down_from(first) {
            run.push(line);
            let is_marker = Some(line) != first && self.text(line).trim_end() == marker.trim_end();
            if is_marker || self.lines[line].origin > last_origin {
                break;
            }
        }
        self.show(vec![run])
    }

    /// Shows these lines of the original text, and gives their offsets in the view. `None` if they
    /// are not there as they were.
    pub fn show_lines(&mut self, wanted: Range<usize>) -> Result<Option<Range<usize>>> {
        let first = Some(wanted.start).filter(|&line| !self.lines[line].pieces.is_empty());
        if !self.down_from(first).take(wanted.len()).eq(wanted.clone()) {
            return Ok(None);
        }
        let (above, below) = (self.lines[wanted.start].above, self.lines[wanted.end - 1].below);
        let start = above.map_or(0, |line| self.length(line));
        let length: usize = wanted.clone().map(|line| self.length(line)).sum();
        self.show(vec![above.into_iter().chain(wanted).chain(below).collect()])?;
        Ok(Some(start..start + length))
    }

    /// Makes changes that were planned in the view.
    pub fn apply(&mut self, splices: &Splices) {
        let (mut splices, mut at) = (splices.iter().peekable(), 0);
        for run in std::mem::take(&mut self.shown) {
            let old: Vec<Piece> =
                run.iter().flat_map(|&it| self.lines[it].pieces.clone()).collect();
            let end = at + old.iter().map(Piece::len).sum::<usize>();
            let (mut old, mut new) = (Pieces::new(old), Vec::new());
            while let Some((range, text)) = splices.next_if(|(range, _)| range.end <= end) {
                old.take(range.start - at, &mut new);
                old.take(range.len(), &mut Vec::new());
                let start = self.original.len() + self.added.len();
                self.added.push_str(text);
                new.push(start..start + text.len());
                at = range.end;
            }
            if !new.is_empty() {
                old.take(end - at, &mut new);
                self.replace(&run, new);
            }
            at = end;
        }
    }

    /// All the changes, as splices into the original text.
    pub fn finish(self) -> Splices {
        let (mut splices, mut kept, mut new) = (Splices::default(), 0, String::new());
        for piece in self.down_from(self.top).flat_map(|line| &self.lines[line].pieces) {
            if piece.start < self.original.len() {
                splices.push(self.original, kept..piece.start, &new);
                kept = piece.end;
                new.clear();
            } else {
                new.push_str(self.piece(piece));
            }
        }
        splices.push(self.original, kept..self.original.len(), &new);
        splices
    }

    /// Puts the lines that `pieces` make in place of a run. A line that is unchanged keeps its number.
    fn replace(&mut self, run: &[usize], pieces: Vec<Piece>) {
        let mut above = run.first().and_then(|&line| self.lines[line].above);
        let below = run.last().and_then(|&line| self.lines[line].below);
        let mut old = BTreeMap::new();
        for &line in run {
            let pieces = std::mem::take(&mut self.lines[line].pieces);
            old.insert(pieces[0].start, (line, pieces));
        }
        for pieces in self.split_lines(pieces) {
            let line = match old.get(&pieces[0].start) {
                Some((line, before)) if *before == pieces => *line,
                _ => {
                    let (line, origin) =
                        (self.lines.len(), above.map_or(0, |it| self.lines[it].origin));
                    let text: String = pieces.iter().map(|piece| self.piece(piece)).collect();
                    self.index.add(line, origin, &text);
                    self.lines.push(Line { pieces: Vec::new(), above, below, origin });
                    line
                }
            };
            self.lines[line].pieces = pieces;
            self.link(above, Some(line));
            above = Some(line);
        }
        self.link(above, below);
    }

    fn link(&mut self, above: Option<usize>, below: Option<usize>) {
        match above {
            Some(line) => self.lines[line].below = below,
            None => self.top = below,
        }
        if let Some(line) = below {
            self.lines[line].above = above;
        }
    }

    fn split_lines(&self, pieces: Vec<Piece>) -> Vec<Vec<Piece>> {
        let (mut lines, mut line) = (Vec::new(), Vec::<Piece>::new());
        for piece in pieces {
            let mut at = piece.start;
            for part in self.piece(&piece).split_inclusive('\n') {
                line.push(at..at + part.len());
                at += part.len();
                if part.ends_with('\n') {
                    lines.push(std::mem::take(&mut line));
                }
            }
        }
        lines.extend((!line.is_empty()).then_some(line));
        lines
    }

    fn show(&mut self, runs: Vec<Vec<usize>>) -> Result<()> {
        let pieces = runs.iter().flatten().flat_map(|&line| &self.lines[line].pieces);
        let text: String = pieces.map(|piece| self.piece(piece)).collect();
        let mut splices = Splices::default();
        splices.push(self.view.text(), 0..self.view.text().len(), &text);
        self.shown = runs;
        self.view.apply(&splices)
    }

    /// Sorts lines into runs of neighbours. The file's first and last lines stay at the ends.
    fn runs_of(&self, lines: &BTreeSet<usize>) -> Vec<Vec<usize>> {
        let is_first =
            |line: &&usize| self.lines[**line].above.is_none_or(|it| !lines.contains(&it));
        let run =
            |&first| self.down_from(Some(first)).take_while(|it| lines.contains(it)).collect();
        let mut runs: Vec<Vec<usize>> = lines.iter().filter(is_first).map(run).collect();
        runs.sort_by_key(|run| {
            (self.lines[run[0]].above.is_some(), self.lines[run[run.len() - 1]].below.is_none())
        });
        runs
    }

    fn around(&self, line: usize, reach: usize) -> impl Iterator<Item = usize> {
        let above = successors(self.lines[line].above, |&it| self.lines[it].above);
        above.take(reach).chain(self.down_from(Some(line)).take(reach + 1))
    }

    fn down_from(&self, line: Option<usize>) -> impl Iterator<Item = usize> {
        successors(line, |&it| self.lines[it].below)
    }

    fn length(&self, line: usize) -> usize {
        self.lines[line].pieces.iter().map(Piece::len).sum()
    }

    fn text(&self, line: usize) -> String {
        self.lines[line].pieces.iter().map(|piece| self.piece(piece)).collect()
    }

    fn piece(&self, piece: &Piece) -> &str {
        match piece.start.checked_sub(self.original.len()) {
            Some(start) => &self.added[start..start + piece.len()],
            None => &self.original[piece.clone()],
        }
    }
}

/// Pieces that are used up from the front.
struct Pieces {
    last_first: Vec<Piece>,
}

impl Pieces {
    fn new(mut pieces: Vec<Piece>) -> Self {
        pieces.reverse();
        Self { last_first: pieces }
    }

    /// Moves the next `length` bytes to `taken`.
    fn take(&mut self, mut length: usize, taken: &mut Vec<Piece>) {
        while length > 0
            && let Some(piece) = self.last_first.pop()
        {
            let end = piece.end.min(piece.start + length);
            taken.push(piece.start..end);
            self.last_first.extend((end < piece.end).then_some(end..piece.end));
            length -= end - piece.start;
        }
    }
}
