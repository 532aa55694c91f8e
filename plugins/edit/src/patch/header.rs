//! The lines of a patch that say which file changes, and how.

use toolcell_sdk::prelude::*;

const LINK_MODE: u32 = 0o120_000;
const SUBMODULE_MODE: u32 = 0o160_000;

/// What becomes of a file, besides its hunks.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Action {
    Copy,
    Delete,
    Rename,
    #[default]
    Change,
    Create,
}

/// A file's header. A patch of bare hunks has the default one.
#[derive(Default)]
pub struct Header {
    pub action: Action,
    /// The file's names, with any `a/` and `b/` taken off.
    pub old: String,
    pub new: String,
    /// The names as they stand, in case what was taken off is a real directory.
    pub spelt: Vec<String>,
    /// Whether the file is to be executable, if the patch says.
    pub executable: Option<bool>,
    pub is_link: bool,
    /// Whether git printed it, so that its lines are exactly the file's.
    pub is_verbatim: bool,
    /// The start of git's name for the contents from which the diff was made, or nothing.
    pub old_id: String,
    /// Whether `git diff -B` printed it as replaced whole, so that its old contents may move.
    pub is_rewrite: bool,
    /// Whether the old and the new file are dated at the epoch, as `diff -N` dates a missing one.
    pub has_epoch: (bool, bool),
}

/// Whether `lines` start with a header.
pub fn starts(lines: &[&str]) -> bool {
    lines[0].starts_with("diff --git ") || names(lines).is_some()
}

/// The header that starts `lines`, and how many lines it takes.
pub fn parse(lines: &[&str]) -> Result<(Header, usize)> {
    let (mut header, mut length) = (Header::default(), 0);
    let git_names = lines[0].strip_prefix("diff --git ");
    if let Some(both) = git_names {
        let (old, new) = split_names(both);
        header.set_names(unquote(old), unquote(new));
        length = 1;
        while length < lines.len() && header.read_git_line(lines[length])? {
            length += 1;
        }
    }
    if let Some((old, new)) = names(&lines[length..]) {
        length += 2;
        let ((old, old_date), (new, new_date)) = (name_of(old), name_of(new));
        header.has_epoch = (is_epoch(old_date), is_epoch(new_date));
        let (is_created, is_deleted) = (old == "/dev/null", new == "/dev/null");
        match (is_created, is_deleted) {
            (true, false) => header.action = Action::Create,
            (false, true) => header.action = Action::Delete,
            _ => {}
        }
        if git_names.is_none() || header.action == Action::Change {
            let known =
                |name: &str, other: &str| if name == "/dev/null" { other } else { name }.to_owned();
            header.set_names(known(&old, &new), known(&new, &old));
            if git_names.is_none() && (old == "/dev/null" || new == "/dev/null") {
                let prefix = if is_created { "b/" } else { "a/" };
                header.new = header.new.strip_prefix(prefix).unwrap_or(&header.new).to_owned();
                header.old.clone_from(&header.new);
            }
        }
    }
    Ok((header, length))
}

impl Header {
    /// Takes the first directory off both names if that is all that they differ in.
    fn set_names(&mut self, old: String, new: String) {
        self.spelt = vec![new.clone(), old.clone()];
        (self.old, self.new) = match old.split_once('/').zip(new.split_once('/')) {
            Some(((from, old), (to, new)))
                if from != to && old == new || (from, to) == ("a", "b") =>
            {
                (old.to_owned(), new.to_owned())
            }
            _ => (old, new),
        };
    }

    /// Takes in one of git's extended header lines, and says whether it was one.
    fn read_git_line(&mut self, line: &str) -> Result<bool> {
        let after = |start: &str| line.strip_prefix(start);
        if let Some(name) =
            ["rename from ", "rename old ", "copy from "].into_iter().find_map(after)
        {
            self.action = if line.starts_with("copy") { Action::Copy } else { Action::Rename };
            self.old = unquote(name);
        } else if let Some(name) =
            ["rename to ", "rename new ", "copy to "].into_iter().find_map(after)
        {
            self.new = unquote(name);
        } else if let Some(mode) = after("new file mode ").or_else(|| after("new mode ")) {
            self.action = if line.starts_with("new file") { Action::Create } else { self.action };
            self.executable = Some(self.read_mode(mode)? & 0o100 != 0);
        } else if let Some(mode) = after("deleted file mode ") {
            self.action = Action::Delete;
            self.read_mode(mode)?;
        } else if let Some(rest) = after("index ") {
            self.is_verbatim = true;
            rest.split_once("..").unwrap_or_default().0.clone_into(&mut self.old_id);
            rest.split_once(' ').map(|(_, mode)| self.read_mode(mode)).transpose()?;
        } else if line.starts_with("dissimilarity ") {
            self.is_rewrite = true;
        } else {
            return Ok(line.starts_with("old mode ") || line.starts_with("similarity "));
        }
        Ok(true)
    }

    fn read_mode(&mut self, text: &str) -> Result<u32> {
        match u32::from_str_radix(text.trim(), 8) {
            Ok(SUBMODULE_MODE) => bail!("{} is a submodule, which a patch cannot change", self.new),
            Ok(mode) => {
                self.is_link = mode == LINK_MODE;
                Ok(mode)
            }
            Err(_) => bail!("`{text}` is not a file mode"),
        }
    }
}

/// What follows `---` and `+++`, if `lines` start with those.
fn names<'a>(lines: &[&'a str]) -> Option<(&'a str, &'a str)> {
    lines.first()?.strip_prefix("--- ").zip(lines.get(1)?.strip_prefix("+++ "))
}

/// The name and the date on a `---` or `+++` line. A mailer may have turned the tab between them
/// into spaces.
fn name_of(text: &str) -> (String, &str) {
    let is_date = |rest: &str| {
        let shape = rest.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte });
        shape.take(17).eq(*b" 0000-00-00 00:00")
    };
    let (name, date) = text.split_once('\t').unwrap_or_else(|| {
        let mut spaces = text.match_indices(' ').map(|(at, _)| at);
        let (name, date) =
            text.split_at(spaces.find(|&at| is_date(&text[at..])).unwrap_or(text.len()));
        (name.trim_end(), date)
    });
    (unquote(name), date.trim())
}

/// Whether a date is the very first instant of 1970 in UTC, in whatever zone it is given.
fn is_epoch(date: &str) -> bool {
    let minutes_from_epoch = || {
        let mut parts = date.split_whitespace();
        let day = match parts.next()? {
            "1970-01-01" => 0,
            "1969-12-31" => -24 * 60,
            _ => return None,
        };
        let (time, seconds) = parts.next()?.rsplit_once(':')?;
        // Both a time and a zone are hours and minutes, with or without a colon.
        let minutes = |text: &str| {
            let number = i32::from(text.replace(':', "").parse::<i16>().ok()?);
            Some(number / 100 * 60 + number % 100)
        };
        let is_whole = seconds.bytes().all(|byte| matches!(byte, b'0' | b'.'));
        is_whole.then_some(day + minutes(time)? - parts.next().map_or(Some(0), minutes)?)
    };
    minutes_from_epoch() == Some(0)
}

/// Splits the two names of `diff --git`. They may hold spaces, but differ in length only where
/// other lines give them again.
fn split_names(both: &str) -> (&str, &str) {
    let middle = both
        .split_at_checked(both.len() / 2)
        .and_then(|(old, new)| Some((old, new.strip_prefix(' ')?)));
    middle.or_else(|| both.split_once(' ')).unwrap_or((both, both))
}

/// A name that git may have put in quotes, with C escapes.
fn unquote(name: &str) -> String {
    let Some(inner) = name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
        return name.to_owned();
    };
    let (mut bytes, mut rest) = (Vec::new(), inner.as_bytes());
    loop {
        let byte;
        (byte, rest) = match rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), rest)
            }
            [b'\\', letter, rest @ ..] => {
                let control = b"abtnvfr".iter().position(|known| known == letter);
                (control.map_or(*letter, |index| 7 + index as u8), rest)
            }
            [byte, rest @ ..] => (*byte, rest),
            [] => break,
        };
        bytes.push(byte);
    }
    toolcell_sdk::fs::path_from_bytes(&bytes)
}
