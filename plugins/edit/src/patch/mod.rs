//! The `patch` tool.

mod header;
mod hunks;
mod parse;

use std::collections::BTreeSet;

use toolcell_sdk::counted;
use toolcell_sdk::prelude::*;
use toolcell_sdk::text::{self, Charset, Document};

use self::header::{Action, Header};
use self::parse::{FilePatch, Hunk};
use crate::write;

/// Apply a unified or git diff, to any number of files: all or nothing. Line numbers may be off.
#[derive(Deserialize, JsonSchema)]
pub struct Patch {
    patch: String,
    /// The file, for a diff without headers.
    file_path: Option<String>,
}

pub fn patch(args: Patch) -> Result<String> {
    let mut files = parse::parse(&args.patch)?;
    match (&args.file_path, &mut files[..]) {
        (Some(path), [FilePatch { header, .. }]) => {
            if !matches!(header.action, Action::Copy | Action::Rename) {
                header.new.clone_from(path);
            }
            (header.old, header.spelt) = (path.clone(), Vec::new());
        }
        (Some(_), _) => {
            bail!("the patch names {} files itself, so leave out file_path", files.len())
        }
        (None, [first, ..]) if first.header.new.is_empty() => {
            bail!(
                "the patch has no `---` and `+++` lines before its first hunk; add them, or give file_path"
            )
        }
        (None, _) => {}
    }
    let reports: Result<Vec<String>> = in_working_order(&files).into_iter().map(apply).collect();
    Ok(reports.map_err(|error| error.within("no file was changed"))?.join("\n"))
}

/// The changes of one diff happen at once, so they are put in an order that works. A later commit,
/// or a second change to a file, comes after all that went before.
fn in_working_order<'a, 'p>(files: &'a [FilePatch<'p>]) -> Vec<&'a FilePatch<'p>> {
    let (mut round, mut written, mut ordered) = (0, BTreeSet::new(), Vec::new());
    for file in files {
        let Header { action, old, new, .. } = &file.header;
        let is_moved_again = *action == Action::Rename && written.contains(old);
        if is_moved_again || written.contains(new) {
            round += 1;
            written.clear();
        }
        written.insert(new);
        ordered.push(((file.commit, round, *action), file));
    }
    ordered.sort_by_key(|(key, _)| *key);
    ordered.into_iter().map(|(_, file)| file).collect()
}

/// Stages one file's change, and gives a line about it.
fn apply(FilePatch { header, hunks, .. }: &FilePatch) -> Result<String> {
    let Header { old, new, .. } = header;
    let exists = |path: &str| matches!(fs::stat_entry(path), Ok(Some(_)));
    let mut names = [new, old].into_iter().chain(&header.spelt);
    let (action, path) = match header.action {
        Action::Change => match names.find(|name| exists(name)) {
            Some(path) => (Action::Change, path),
            None if is_all_new(hunks) => (Action::Create, new),
            None => (Action::Change, new),
        },
        action => (action, new),
    };
    if matches!(action, Action::Create | Action::Copy | Action::Rename) && exists(path) {
        return Err(Error::AlreadyExists(format!(
            "{path} exists already, and the patch would create it"
        )));
    }
    let report = match action {
        Action::Delete => return delete(header, hunks),
        Action::Create => create(header, hunks)?,
        Action::Change if hunks.is_empty() && header.executable.is_none() => {
            bail!("the patch has no hunks for {path}")
        }
        Action::Change => format!("Patched {}{}", text::shown(path), change(path, header, hunks)?),
        Action::Rename => {
            fs::rename(old, new)?;
            remove_empty_parents(old);
            format!("Renamed {old} to {new}{}", change(path, header, hunks)?)
        }
        Action::Copy => {
            fs::copy(old, new)?;
            fs::set_mode(new, fs::stat(old)?.mode & 0o777)?;
            format!("Copied {old} to {new}{}", change(path, header, hunks)?)
        }
    };
    if let Some(executable) = header.executable.filter(|_| !header.is_link) {
        let mode = fs::stat(path)?.mode & 0o777;
        // Git records only whether a file is executable. Whoever may read it may run it.
        let wanted = if executable { mode | (mode & 0o444) >> 2 } else { mode & !0o111 };
        if wanted != mode {
            fs::set_mode(path, wanted)?;
            return Ok(format!("{report}; mode {wanted:04o}"));
        }
    }
    Ok(report)
}

fn is_all_new(hunks: &[Hunk]) -> bool {
    matches!(hunks, [only] if only.position == Some(0) && only.old().is_empty())
}

fn create(header: &Header, hunks: &[Hunk]) -> Result<String> {
    let path = &header.new;
    if hunks.iter().any(|hunk| !hunk.old().is_empty()) {
        bail!("{path} is a new file, so every line of its hunk must start with +");
    }
    let content: String = hunks.iter().flat_map(Hunk::result).collect();
    if header.is_link {
        fs::symlink(&content, path)?;
    } else if header.is_verbatim {
        fs::write(path, &content)?;
    } else {
        write::overwrite(Document::from_bytes(path, Vec::new(), None)?, &content, None)?.save()?;
    }
    Ok(format!("Created {}: {}", text::shown(path), counted(content.lines().count(), "line")))
}

fn delete(header: &Header, hunks: &[Hunk]) -> Result<String> {
    let path = &header.old;
    let mut document = open(path, header, hunks)?;
    hunks::apply(&mut document, hunks)?;
    if !document.text().is_empty() {
        let rest =
            text::excerpt(document.text(), std::slice::from_ref(&(0..document.text().len())));
        bail!("the patch deletes {path}, which has lines that the patch does not show:\n{rest}");
    }
    fs::remove(document.path(), false)?;
    remove_empty_parents(document.path());
    Ok(format!("{}Deleted {}", document.note(), document.path()))
}

/// Applies the hunks, if there are any, and says how that went.
fn change(path: &str, header: &Header, hunks: &[Hunk]) -> Result<String> {
    if hunks.is_empty() {
        return Ok(String::new());
    }
    let mut document = open(path, header, hunks)?;
    let remarks = hunks::apply(&mut document, hunks)?;
    if header.is_link {
        fs::remove(path, false)?;
        fs::symlink(document.text(), path)?;
    } else {
        document.save()?;
    }
    let note = document.note().trim_end();
    Ok(format!(": {}{remarks} {note}", counted(hunks.len(), "hunk")).trim_end().to_owned())
}

/// The text that the hunks are about. To git, that of a link is its target, and a byte order mark is
/// a character like any other.
fn open(path: &str, header: &Header, hunks: &[Hunk]) -> Result<Document> {
    let first_line = hunks.first().and_then(|hunk| hunk.old().into_iter().next());
    let bytes = match first_line {
        _ if header.is_link => fs::read_link(path)?.into_bytes(),
        Some(line) if line.starts_with('\u{FEFF}') => fs::read(path)?,
        _ => return Document::open(path, None),
    };
    Ok(Document::in_charset(path, bytes, Charset::UTF_8))
}

/// Git has no empty directories, so a diff cannot ask for their removal.
fn remove_empty_parents(path: &str) {
    let path = text::shown(path);
    let parents = path.rmatch_indices('/').map(|(slash, _)| &path[..slash]);
    for parent in parents.filter(|_| !path.starts_with('/')) {
        let is_directory =
            matches!(fs::stat_entry(parent), Ok(Some(it)) if it.kind == fs::Kind::Directory);
        if !is_directory || fs::remove(parent, false).is_err() {
            break;
        }
    }
}
