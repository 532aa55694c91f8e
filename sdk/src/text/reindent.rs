//! Giving new lines the indentation of the place where they land.
//!
//! The lines that matched are the key: each pairs an indentation that was sent with the one that the
//! file has. A new line is placed relative to the pair that is nearest in depth.

use super::line::Line;
use super::{Document, IndentStyle};

const USUAL_TAB_WIDTH: usize = 4;

/// An indentation as it was sent, and as the file has it.
pub(super) type Pair<'a> = (&'a str, &'a str);

/// What is known of the indentation in an edit's new text.
#[derive(Clone, Copy)]
pub(super) struct Sent {
    has_tabs: bool,
    has_spaces: bool,
    /// The fewest spaces that any line has, of those that have some.
    least: Option<usize>,
    /// The fewest spaces by which a line is deeper or shallower than the one before.
    step: Option<usize>,
}

impl Sent {
    pub fn of(lines: &[Line]) -> Self {
        let indents = || lines.iter().filter(|line| line.shows_depth()).map(|line| line.indent);
        let depths = || indents().filter(|indent| !indent.contains('\t')).map(str::len);
        let steps = depths().zip(depths().skip(1)).map(|(a, b)| a.abs_diff(b));
        Self {
            has_tabs: indents().any(|indent| indent.starts_with('\t')),
            has_spaces: indents().any(|indent| indent.starts_with(' ')),
            least: depths().filter(|&depth| depth > 0).min(),
            step: steps.filter(|&step| step > 0).min(),
        }
    }
}

/// Turns indentation as it was sent into indentation for the file.
pub(super) struct Reindent<'a> {
    style: IndentStyle,
    /// One for each different indentation that was sent.
    pairs: Vec<Pair<'a>>,
    /// Whether the place is indented with tabs. `None` leaves that as it was sent.
    tabs: Option<bool>,
    tab_width: usize,
    /// A level, in columns as sent and in columns of the file.
    level: (usize, usize),
}

impl<'a> Reindent<'a> {
    /// `landing` is the indentation of the line on which the match starts.
    pub fn new(
        document: &Document,
        style: IndentStyle,
        matched: impl Iterator<Item = Pair<'a>>,
        landing: &str,
        sent: Sent,
    ) -> Self {
        let mut pairs: Vec<Pair> = Vec::new();
        for pair in matched {
            if !pairs.iter().any(|known| known.0 == pair.0) {
                pairs.push(pair);
            }
        }
        let mut this = Self { style, pairs, tabs: None, tab_width: USUAL_TAB_WIDTH, level: (1, 1) };
        this.tabs = match style {
            IndentStyle::Keep => return this,
            IndentStyle::Auto => this.place_has_tabs(document, landing, sent),
            forced => Some(forced == IndentStyle::Tabs),
        };
        this.tab_width = this.implied_tab_width(document, landing, sent);
        this.level = this.implied_level(document, sent).unwrap_or((1, 1));
        this
    }

    /// Whether any matched line was sent with other indentation than it has.
    pub fn differs(&self) -> bool {
        self.pairs.iter().any(|(sent, found)| sent != found)
    }

    /// Notes a matched line on the way down. Where equal indentation was sent for lines that differ
    /// in the file, new lines then follow the one just above them.
    pub fn pass(&mut self, pair: Pair<'a>) {
        if let Some(known) = self.pairs.iter_mut().find(|known| known.0 == pair.0) {
            *known = pair;
        }
    }

    /// The indentation of a new line.
    pub fn place(&self, sent: &str) -> String {
        let same = self.pairs.iter().find(|pair| pair.0 == sent);
        if let Some((_, found)) = same.filter(|_| self.style == IndentStyle::Auto) {
            return (*found).to_owned();
        }
        let width = |indent: &str| columns(indent, self.tab_width);
        let nearest = self.pairs.iter().min_by_key(|pair| width(pair.0).abs_diff(width(sent)));
        let (from, to) = nearest.map_or((0, 0), |pair| (width(pair.0), width(pair.1)));
        let (sent_level, level) = self.level;
        let scaled = |distance: usize| distance / sent_level * level + distance % sent_level;
        let target = match width(sent).checked_sub(from) {
            Some(deeper) => to + scaled(deeper),
            None => to.saturating_sub(scaled(from - width(sent))),
        };
        self.spell(sent, target)
    }

    /// Blanks that go inside a line's indentation: as wide as they were sent, in the place's style.
    pub fn restyle(&self, sent: &str) -> String {
        self.spell(sent, columns(sent, self.tab_width))
    }

    fn spell(&self, sent: &str, target: usize) -> String {
        let starts_with_tab = sent.starts_with('\t');
        let tabs = self.tabs.unwrap_or(starts_with_tab);
        let is_right = tabs == starts_with_tab && target == columns(sent, self.tab_width);
        if self.style == IndentStyle::Keep || is_right {
            return sent.to_owned();
        }
        if !tabs {
            return " ".repeat(target);
        }
        // Spaces after tabs align, and stay spaces.
        let aligning = if starts_with_tab { sent.trim_start_matches('\t').len() } else { 0 };
        let depth = target.saturating_sub(aligning) / self.tab_width;
        "\t".repeat(depth) + &" ".repeat(target - depth * self.tab_width)
    }

    /// The matched lines decide, then the file, then `.editorconfig`.
    fn place_has_tabs(&self, document: &Document, landing: &str, sent: Sent) -> Option<bool> {
        let indents = self.pairs.iter().map(|pair| pair.1).chain([landing]);
        let mut indents = indents.filter(|indent| !matches!(*indent, "" | " "));
        let local = indents.next().map(|indent| indent.starts_with('\t'));
        if is_makefile(document.path()) {
            // A tab is syntax here, so none is ever taken away.
            return local.unwrap_or(true).then_some(true);
        }
        let path = document.path().to_ascii_lowercase();
        if [".tsv", ".diff", ".patch"].iter().any(|kind| path.ends_with(kind)) {
            // Blanks at the start of these lines are data.
            return None;
        }
        let habit = || document.indentation();
        if sent.has_tabs && sent.has_spaces && !self.differs() && habit().is_some_and(|it| it.mixed)
        {
            return None;
        }
        local
            .or_else(|| habit().map(|it| it.tabs))
            .or_else(|| document.config().indents_with_tabs())
    }

    /// The width of a tab at which the matched lines were sent as deep as they are, or at least all
    /// out by the same amount.
    fn implied_tab_width(&self, document: &Document, landing: &str, sent: Sent) -> usize {
        let involves_tabs = |pair: &Pair| pair.0.contains('\t') || pair.1.contains('\t');
        if self.tabs != Some(true) && !sent.has_tabs && !self.pairs.iter().any(involves_tabs) {
            return USUAL_TAB_WIDTH;
        }
        let (usual, step) = if self.tabs == Some(false) {
            let step = document.indentation().and_then(|habit| habit.step);
            (step.or_else(|| document.config().indent_size()).unwrap_or(USUAL_TAB_WIDTH), step)
        } else {
            (stated_tab_width(document, landing, sent), sent.step)
        };
        let shift = |width: usize| {
            let offset =
                |pair: &Pair| columns(pair.1, width) as isize - columns(pair.0, width) as isize;
            let mut shifts = self.pairs.iter().map(offset);
            let first = shifts.next().unwrap_or(0);
            shifts.all(|shift| shift == first).then_some(first)
        };
        // One depth can be read either way: four spaces for two tabs are narrow tabs, or a block
        // sent a level too far left. The steps in the rest of the text tell which.
        if self.pairs.len() == 1 && step == Some(usual) {
            return usual;
        }
        let widths = || [usual].into_iter().chain(2..=8);
        let unshifted = widths().find(|&width| shift(width) == Some(0));
        unshifted.or_else(|| widths().find(|&width| shift(width).is_some())).unwrap_or(usual)
    }

    /// The two sizes of a level, where text with one was sent for a file with another.
    fn implied_level(&self, document: &Document, sent: Sent) -> Option<(usize, usize)> {
        if self.tabs == Some(true) || sent.has_tabs || !self.differs() {
            return None;
        }
        let width = |indent: &str| columns(indent, self.tab_width);
        let mut depths: Vec<_> = self.pairs.iter().map(|it| (width(it.0), width(it.1))).collect();
        depths.sort_unstable();
        let mut steps =
            depths.windows(2).map(|two| (two[1].0 - two[0].0, two[1].1.saturating_sub(two[0].1)));
        let Some(first) = steps.next() else {
            let level =
                (sent.step.filter(|step| (2..=4).contains(step))?, document.indentation()?.step?);
            return (depths[0].0 % level.0 == 0 && depths[0].1 % level.1 == 0).then_some(level);
        };
        let is_even =
            first.0 > 0 && first.1 > 0 && steps.all(|it| it.0 * first.1 == it.1 * first.0);
        // The matched lines may be several levels apart.
        let unit =
            sent.step.filter(|&step| step < first.0 && (step * first.1).is_multiple_of(first.0));
        is_even.then(|| unit.map_or(first, |step| (step, step * first.1 / first.0)))
    }
}

/// How many spaces stand for a tab when the match does not say.
fn stated_tab_width(document: &Document, landing: &str, sent: Sent) -> usize {
    if let Some(least) = sent.least.filter(|_| is_makefile(document.path())) {
        return least;
    }
    // Narrow levels are believed if they put the text no deeper than the line where it lands.
    let depth = landing.matches('\t').count().max(1);
    let narrow = sent.step.zip(sent.least).and_then(|(step, least)| {
        (matches!(step, 2 | 3) && least % step == 0 && least / step <= depth).then_some(step)
    });
    document.config().tab_width().or(narrow).unwrap_or(USUAL_TAB_WIDTH)
}

fn columns(indent: &str, tab_width: usize) -> usize {
    let advance =
        |column, byte| column + if byte == b'\t' { tab_width - column % tab_width } else { 1 };
    indent.bytes().fold(0, advance)
}

fn is_makefile(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
    matches!(&*name, "makefile" | "gnumakefile" | "makefile.am" | "makefile.in")
        || name.ends_with(".mk")
        || name.ends_with(".mak")
}
