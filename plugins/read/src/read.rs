//! The `read` tool.

use toolcell_sdk::prelude::*;
use toolcell_sdk::text::{self, Charset, Detection, LineEnds};

use crate::source::{Opened, Source, WHOLE_BYTES};
use crate::window::{self, Window};
use crate::{binary, block, image};

/// Read a text file with line numbers, or view an image. The footer says how to go on.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Read {
    pub file_path: String,
    /// First line, from 1. Negative counts from the end.
    pub offset: Option<i64>,
    /// Most lines.
    pub limit: Option<u64>,
    /// Inclusive.
    pub end_line: Option<u64>,
    /// Last N lines.
    pub tail: Option<u64>,
    /// Text on the first line of a function, class or section: returns all of it.
    pub at: Option<String>,
    /// Start inside a long line.
    pub column: Option<u64>,
    /// Default: detected.
    pub encoding: Option<String>,
}

pub fn read(args: Read) -> Result<Output> {
    read_into(Page::new(), &args)
}

/// Answers within the room of `page`, but for the footer.
pub fn read_into(page: Page, args: &Read) -> Result<Output> {
    args.check()?;
    let opened = Opened::new(&args.file_path)?;
    opened.file.mark_shown();
    let detection = match args.encoding.as_deref() {
        None if opened.reads_the_same_under_any_setting() => Some(Charset::UTF_8.into()),
        named => opened.charset(named)?,
    };
    let format = image::Format::of(&opened.head).filter(|_| args.encoding.is_none());
    let mut output = match (format, detection) {
        (Some(format), _) => image::show(&opened, format)?,
        (None, Some(detection)) => show_text(page, &opened, detection, args)?.into(),
        (None, None) => binary::describe(&opened).into(),
    };
    output.text.insert_str(0, &opened.note);
    Ok(output)
}

impl Read {
    fn check(&self) -> Result<()> {
        for (name, value) in
            [("limit", self.limit), ("tail", self.tail), ("end_line", self.end_line)]
        {
            if value == Some(0) {
                bail!("{name} must be at least 1; leave it out for no limit");
            }
        }
        if self.tail.is_some()
            && (self.at.is_some() || self.offset.is_some_and(|line| !matches!(line, 0 | 1)))
        {
            bail!("tail cannot be combined with offset or at; give one of them");
        }
        Ok(())
    }

    /// The first line that is wanted. A negative one counts from the end.
    fn first_line(&self) -> i64 {
        match self.tail {
            Some(count) => -i64::try_from(count).unwrap_or(i64::MAX),
            None => self.offset.filter(|&line| line != 0).unwrap_or(1),
        }
    }
}

fn show_text(page: Page, opened: &Opened, detection: Detection, args: &Read) -> Result<String> {
    let mut source = Source::new(opened, detection);
    let ends = LineEnds::of(&source.head);
    let total = source.whole().map(|_| ends.lines());
    let mut footer = Vec::new();
    let page = if total == Some(0) {
        footer.push("empty file".to_owned());
        page
    } else {
        let (mut first, mut last) = (args.first_line(), args.end_line);
        // Counting the lines of a large file takes time, so its tail is numbered from the end.
        if first < 0 && (total.is_some() || last.is_some()) {
            let total = total.map_or_else(|| source.skip_lines(u64::MAX).map(|it| it.1), Ok)?;
            first = (total as i64 + 1 + first).max(1);
        }
        let mut notes = Vec::new();
        if let Some(wanted) = &args.at {
            let Some(text) = source.whole() else {
                bail!(
                    "`at` works in files up to {} MB; find the line with grep, then give offset",
                    WHOLE_BYTES >> 20
                );
            };
            let found = block::find(&opened.path, text, wanted, first as usize)?;
            notes = found.notes;
            (first, last) =
                (found.first as i64, Some(last.unwrap_or(u64::MAX).min(found.last as u64)));
        }
        let (offset, first) = seek(&source, &opened.path, first)?;
        if args.encoding.is_none() {
            source.detect_again_at(offset)?;
        }
        let lines = match last {
            Some(last) if last < first as u64 => {
                bail!("end_line {last} is before the first line, {first}")
            }
            Some(last) => last - first as u64 + 1,
            None => u64::MAX,
        };
        let request = window::Request {
            number: first,
            lines: lines.min(args.limit.unwrap_or(u64::MAX)),
            column: args.column.unwrap_or(1).max(1),
            terminator: source.terminator,
        };
        let window = window::fill(page, &mut source.stream(offset)?, &request)?;
        footer.push(position(&window, &request, total));
        footer.extend(notes);
        window.page
    };
    let charset = source.detection.charset();
    footer.extend((charset != Charset::UTF_8).then(|| source.detection.to_string()));
    if source.whole().is_some_and(|text| text.contains(char::REPLACEMENT_CHARACTER))
        && !charset.is_valid(&opened.head)
    {
        footer.push(format!("bytes that are not valid {charset} show as \u{FFFD}"));
    }
    if ends.is_unusual() {
        footer.push(ends.to_string());
    }
    footer.push(match source.whole() {
        Some(_) => format!("hash={}", text::hash(&opened.head)),
        None => binary::size(opened.file.size()),
    });
    Ok(page.finish(&format!("[{}]", footer.join("; "))))
}

/// Where a line starts, and the number to show for it.
fn seek(source: &Source, path: &str, line: i64) -> Result<(u64, i64)> {
    if line < 0 {
        let offset = source.last_lines(line.unsigned_abs())?;
        return Ok((offset, if offset == 0 { 1 } else { line }));
    }
    match source.skip_lines(line as u64 - 1)? {
        (offset, _) if offset < source.len() => Ok((offset, line)),
        (_, last) => bail!("offset {line} is past the end of {path}, whose last line is {last}"),
    }
}

/// What was shown, and the arguments that go on from there.
fn position(window: &Window, request: &window::Request, total: Option<u64>) -> String {
    let (first, next) = (request.number, request.number + window.lines as i64);
    let last = next - 1;
    let shown = match total.or((!window.has_more).then_some(last as u64)) {
        _ if first < 0 => format!("lines {first} to {last}, counted from the end"),
        Some(total) => format!("lines {first}-{last} of {total}"),
        None => format!("lines {first}-{last}"),
    };
    match window.cut_at {
        Some(column) => {
            format!("{shown}; the line is cut: go on with next_offset={last} column={column}")
        }
        None if window.has_more && next != 0 => format!("{shown}; next_offset={next}"),
        None => shown,
    }
}
