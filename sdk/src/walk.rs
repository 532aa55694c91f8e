//! Conveniences for [`Walk`].

use crate::fs::{self, Entry, Omitted, Skipped, Walk};
use crate::{Result, context};

impl Walk {
    /// Applies a tool's `glob` argument to a walk that was opened at `start`.
    pub fn filter_by(&self, globs: &str, start: &str) -> Result<()> {
        self.filter(&filter(globs, start)).map_err(|error| error.within("`glob`"))
    }

    /// The remaining entries of every kind, a directory before what it holds.
    pub fn entries(&self) -> impl Iterator<Item = Result<Entry>> {
        let mut batch = Vec::new().into_iter();
        std::iter::from_fn(move || {
            if batch.len() == 0 {
                batch = match self.next_entries() {
                    Ok(entries) => entries.into_iter(),
                    Err(error) => return Some(Err(error)),
                };
            }
            batch.next().map(Ok)
        })
    }

    /// Lines that name what the caller would not expect to be missing: unreadable paths,
    /// environments and caches. Every answer that rests on the walk should show them.
    pub fn gaps(&self) -> Option<String> {
        let unreadable =
            self.unreadable().list().map(|paths| format!("[Skipped as unreadable: {paths}]"));
        let environments = self.environments().list().map(|paths| {
            format!(
                "[Skipped as an environment or cache: {paths}. Give it as `path` to look inside.]"
            )
        });
        lines([unreadable, environments])
    }

    /// [`Skipped::note`], and then [`Self::gaps`].
    pub fn note(&self, own: &[(u64, &str)]) -> Option<String> {
        lines([self.skipped().note(own), self.gaps()])
    }
}

fn lines(parts: [Option<String>; 2]) -> Option<String> {
    parts.into_iter().flatten().reduce(|first, second| format!("{first}\n{second}"))
}

impl Omitted {
    /// Such as `a (reason), b/ (reason) and 3 more`, on one line.
    fn list(&self) -> Option<String> {
        let examples = self.examples.iter().map(|(path, reason)| format!("{path} ({reason})"));
        let named = examples.reduce(|list, next| format!("{list}, {next}"))?;
        let named = named.replace('\n', "\\n").replace('\r', "\\r");
        Some(match self.count.saturating_sub(self.examples.len() as u64) {
            0 => named,
            more => format!("{named} and {more} more"),
        })
    }
}

impl Skipped {
    /// A line for the caller, such as `[Skipped: 2 ignored, 1 denied]`, or `None` if nothing was.
    /// `own` holds the tool's own counts, each with its label.
    pub fn note(&self, own: &[(u64, &str)]) -> Option<String> {
        let counts = [
            (self.ignored, "ignored"),
            (self.denied, "denied"),
            (self.unreadable, "unreadable"),
            (self.special, "special (link, FIFO, socket or device)"),
        ];
        let counts = counts.iter().chain(own).filter(|(count, _)| *count > 0);
        let parts: Vec<_> = counts.map(|(count, label)| format!("{count} {label}")).collect();
        (!parts.is_empty()).then(|| format!("[Skipped: {}]", parts.join(", ")))
    }
}

/// The filter for a `glob` argument: globs with commas between them, each perhaps with a `!`.
fn filter(globs: &str, start: &str) -> Vec<String> {
    let mut depth = 0_usize;
    let mut escaped = false;
    let separates = |character| {
        let literal = std::mem::take(&mut escaped);
        match character {
            _ if literal => {}
            '\\' => escaped = true,
            '{' | '[' => depth += 1,
            '}' | ']' => depth = depth.saturating_sub(1),
            ',' => return depth == 0,
            _ => {}
        }
        false
    };
    let globs = globs.split(separates).map(str::trim).filter(|glob| !glob.is_empty());
    globs.flat_map(|glob| readings(glob, start)).collect()
}

/// A glob relative to `start`, and again if it also reads as one that spells `start` out.
pub(crate) fn readings(glob: &str, start: &str) -> Vec<String> {
    let (sign, glob) = glob.split_at(usize::from(glob.starts_with('!')));
    let prefixes = [".", start, &fs::join(&context::workspace(), start), &context::workspace()];
    let below = prefixes.iter().filter_map(|prefix| after(glob, prefix));
    let anchored = below.filter(|rest| rest.starts_with('/'));
    std::iter::once(glob).chain(anchored).map(|glob| format!("{sign}{glob}")).collect()
}

/// What follows the folder `prefix` in `glob`.
fn after<'a>(glob: &'a str, prefix: &str) -> Option<&'a str> {
    #[cfg(feature = "text")]
    if !prefix.is_ascii() {
        use unicode_normalization::UnicodeNormalization;
        let (end, _) = glob.match_indices('/').nth(prefix.matches('/').count())?;
        return glob[..end].nfd().eq(prefix.nfd()).then(|| &glob[end..]);
    }
    glob.strip_prefix(prefix)
}

#[cfg(test)]
mod tests {
    use super::filter;

    #[test]
    fn commas_separate_globs_except_in_braces_and_classes() {
        assert_eq!(filter("*.{c,h}, ![a,b].c,x\\,y,", "."), ["*.{c,h}", "![a,b].c", "x\\,y"]);
    }

    #[test]
    fn a_glob_may_spell_out_its_start() {
        assert_eq!(filter("src/**/*.rs", "src"), ["src/**/*.rs", "/**/*.rs"]);
        assert_eq!(filter("!./a.rs", "src"), ["!./a.rs", "!/a.rs"]);
        assert_eq!(filter("src2/*.rs", "src"), ["src2/*.rs"]);
    }
}
