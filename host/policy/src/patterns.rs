//! The entries of `fs.deny`, `fs.deny_secrets` and `fs.protect`: gitignore patterns, and exceptions
//! that each name one path.

use std::path::{Path, PathBuf};

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use unicode_normalization::UnicodeNormalization;

use crate::gate::{Gate, Held};
use crate::list::{Entry, List, Spelt};
use crate::places::{RegistryPath, is_within};
use crate::{Access, Places, Setting};

/// One entry of such a list.
#[derive(Debug)]
pub(crate) enum Pattern {
    /// A line of gitignore syntax. A list's lines are compiled together, when a call first needs them.
    Line,
    Exception(RegistryPath),
}

impl Pattern {
    /// The exception for a path as a registry spells it.
    pub fn exception(path: &str) -> Spelt<Self> {
        let meaning = Self::Exception(RegistryPath::literal(path));
        Spelt { text: exception_for(path).into(), meaning }
    }
}

impl Entry for Pattern {
    fn parse(pattern: &str) -> Result<Self, String> {
        if pattern.trim_start_matches('!').trim().is_empty() || pattern.starts_with('#') {
            return Err(
                "this would match nothing; write `\\#` for a name that starts with `#`".into()
            );
        }
        if pattern.trim_start_matches('!').split('/').any(|name| name == "." || name == "..") {
            return Err(
                "`.` and `..` would match nothing; a leading `/` anchors a pattern at the workspace"
                    .into(),
            );
        }
        if let Some(path) = excepted_path(pattern) {
            return Ok(Self::Exception(path));
        }
        if pattern.contains("${") || pattern.starts_with("~/") {
            return Err("patterns are relative, as in .gitignore; only an exception such as \
                        \"!${workspace}/.env\" starts with a variable"
                .into());
        }
        // Only classes, alternatives and escapes can be malformed, and every start reads the defaults.
        if pattern.contains(['[', '{', '}', '\\']) {
            let mut builder = GitignoreBuilder::new("");
            builder.allow_unclosed_class(false);
            builder.add_line(None, pattern).map_err(|error| error.to_string())?;
        }
        Ok(Self::Line)
    }
}

/// The path that an entry names, if the entry is an exception.
fn excepted_path(entry: &str) -> Option<RegistryPath> {
    let rest = entry.strip_prefix('!')?;
    match rest.strip_prefix('/') {
        Some(path) => path.starts_with('/').then(|| RegistryPath::literal(path)),
        None => Some(RegistryPath::literal(rest)).filter(RegistryPath::has_variable),
    }
}

/// What patterns are matched against.
#[derive(Clone, Copy)]
pub(crate) enum Subject {
    /// The paths that they name.
    Paths,
    /// Also the directories that they name on their way, such as `.vscode` for `.vscode/tasks.json`.
    Parents,
}

/// Compiles a matcher for each layer of a grant.
#[derive(Clone, Copy)]
pub(crate) struct Matchers;

impl Gate for Matchers {
    type Value = List<Pattern>;
    type Question<'q> = (&'q Places, Subject);
    type Answer = Vec<Patterns>;

    fn judge(
        held: Held<'_, List<Pattern>>,
        (places, subject): Self::Question<'_>,
    ) -> Vec<Patterns> {
        let anchors = held
            .grant
            .layers()
            .map(|layer| layer.project.as_ref().map_or(&places.workspace, |project| &project.root));
        let layers = held.layers().zip(anchors);
        layers.map(|(lists, anchor)| Patterns::new(&lists, anchor, places, subject)).collect()
    }
}

/// The entry that lifts the patterns for one path.
pub(crate) fn exception(places: &Places, path: &Path) -> String {
    exception_for(&places.abbreviate(path))
}

/// The same, for a path as a registry spells it.
fn exception_for(entry: &str) -> String {
    // One leading slash would make it a pattern that is anchored at the workspace.
    format!("!{}{entry}", if entry.starts_with('/') { "/" } else { "" })
}

/// One spelling for all that differ only in case or in how accents are composed.
fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let lower = text.nfd().flat_map(char::to_lowercase);
    lower.map(|letter| if letter == 'ς' { 'σ' } else { letter }).nfc().collect()
}

fn composed(path: &Path) -> PathBuf {
    path.to_string_lossy().nfc().collect::<String>().into()
}

/// A pattern that matches.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Hit<'a> {
    /// As it was written.
    pub entry: &'a str,
    pub setting: &'a Setting,
}

/// What a list says of one path, whatever it says of the directories above.
pub(crate) enum Verdict<'a> {
    Hit(Hit<'a>),
    /// A `!` entry names it.
    Lifted,
    Unnamed,
}

#[derive(Debug)]
struct Origin {
    /// As it is matched.
    pattern: String,
    /// As it was written.
    entry: String,
    setting: usize,
}

#[derive(Debug)]
struct Exception {
    path: PathBuf,
    /// It lifts the patterns that stand before it, which are so many.
    after: usize,
    is_for_reading: bool,
}

/// One layer's entries for one key.
#[derive(Debug)]
pub(crate) struct Patterns {
    matcher: Gitignore,
    settings: Vec<Setting>,
    origins: Vec<Origin>,
    exceptions: Vec<Exception>,
    /// The workspace, or the root of the project that has these patterns.
    anchor: PathBuf,
}

impl Subject {
    /// The lines that stand for one pattern.
    fn lines(self, pattern: String) -> Vec<String> {
        let Self::Parents = self else { return vec![pattern] };
        let pattern = pattern.trim_end_matches('/');
        let anchor = if pattern.starts_with('/') { "" } else { "/" };
        let parents = pattern.match_indices('/').map(|(slash, _)| &pattern[..slash]);
        parents
            .filter(|parent| !["", "**"].contains(parent) && !parent.starts_with('!'))
            .map(|parent| format!("{anchor}{parent}"))
            .chain((!pattern.starts_with('!')).then(|| pattern.to_owned()))
            .collect()
    }
}

impl Patterns {
    fn new(
        lists: &[(&Setting, &List<Pattern>)],
        anchor: &Path,
        places: &Places,
        subject: Subject,
    ) -> Self {
        let settings = lists.iter().map(|&(setting, _)| setting.clone()).collect();
        let mut builder = GitignoreBuilder::new(".");
        let (mut origins, mut exceptions) = (Vec::new(), Vec::new());
        for (index, (setting, list)) in lists.iter().enumerate() {
            for Spelt { text: entry, meaning } in list.members() {
                if let Pattern::Exception(path) = meaning {
                    exceptions.extend(path.within(places).map(|path| Exception {
                        path: composed(&path),
                        after: origins.len(),
                        is_for_reading: setting.is_for_reading,
                    }));
                    continue;
                }
                for pattern in subject.lines(fold(entry)) {
                    // The parser has checked every whole pattern, but a parent may be cut mid-brace.
                    if builder.add_line(None, &pattern).is_ok() {
                        origins.push(Origin { pattern, entry: entry.to_string(), setting: index });
                    }
                }
            }
        }
        let matcher = builder.build().unwrap_or_else(|_| {
            // There are too many patterns to compile, so this fails closed.
            let mut everything = GitignoreBuilder::new(".");
            let built = everything.add_line(None, "*").and_then(|builder| builder.build());
            built.expect("`*` is a valid pattern")
        });
        Self { matcher, settings, origins, exceptions, anchor: anchor.to_owned() }
    }

    /// What the list says of reading this very path.
    pub fn verdict(&self, path: &Path, is_dir: bool) -> Verdict<'_> {
        match self.matching(path, is_dir) {
            Match::Ignore(rank) if !self.is_excepted(rank, path, Access::Read, path, is_dir) => {
                Verdict::Hit(self.hit(rank))
            }
            Match::None if self.exceptions.iter().all(|lift| lift.path != composed(path)) => {
                Verdict::Unnamed
            }
            _ => Verdict::Lifted,
        }
    }

    /// The pattern that stands against a path or a directory above it. As in git, no pattern lets in
    /// what is below a matching directory. Only an exception does.
    pub fn hit_on_the_way(
        &self,
        access: Access,
        path: &Path,
        is_dir: bool,
        spared: impl Fn(&Path, Hit<'_>) -> bool,
    ) -> Option<Hit<'_>> {
        path.ancestors().take_while(|place| *place != self.anchor).find_map(|place| {
            let Match::Ignore(rank) = self.matching(place, is_dir || place != path) else {
                return None;
            };
            let stands = !self.is_excepted(rank, place, access, path, is_dir);
            Some(self.hit(rank)).filter(|hit| stands && !spared(place, *hit))
        })
    }

    /// The pattern that stands against a new link, which could lead to a directory.
    pub fn hit_on_link(&self, path: &Path) -> Option<Hit<'_>> {
        let Match::Ignore(rank) = self.matching(path, true) else { return None };
        (!self.is_excepted(rank, path, Access::Write, path, false)).then(|| self.hit(rank))
    }

    fn hit(&self, rank: usize) -> Hit<'_> {
        let origin = &self.origins[rank];
        Hit { entry: &origin.entry, setting: &self.settings[origin.setting] }
    }

    /// Whether an exception lets `path` past the pattern that matches `place`, which is that path or
    /// a directory above it.
    fn is_excepted(
        &self,
        rank: usize,
        place: &Path,
        access: Access,
        path: &Path,
        is_dir: bool,
    ) -> bool {
        if self.exceptions.is_empty() {
            return false;
        }
        let (place, path) = (composed(place), composed(path));
        // A pattern such as `.vscode/*` is about the directory, so naming that lifts it.
        let subject = place.parent().filter(|_| self.origins[rank].entry.ends_with("/*"));
        let subject = subject.unwrap_or(&place);
        self.exceptions.iter().any(|lift| {
            // A file cannot be written until the directories above it are made.
            let is_parent = access == Access::Write && is_dir && is_within(&lift.path, &path);
            lift.after > rank
                && (access == Access::Read || !lift.is_for_reading)
                && is_within(&lift.path, subject)
                && (is_within(&path, &lift.path) || is_parent)
        })
    }

    /// The place in `origins` of the pattern that matches this very path.
    ///
    /// Outside their anchor there is no one place to start from, so they match from any directory on.
    fn matching(&self, path: &Path, is_dir: bool) -> Match<usize> {
        if self.origins.is_empty() {
            return Match::None;
        }
        let folded = |path: &Path| PathBuf::from(fold(&path.to_string_lossy()));
        if let Ok(relative) = path.strip_prefix(&self.anchor) {
            return self.matching_relative(&folded(relative), is_dir);
        }
        let path = folded(path);
        let mut names = path.components();
        let ends = std::iter::from_fn(|| names.next().map(|_| names.as_path()));
        let mut found = Match::None;
        for end in ends.filter(|end| !end.as_os_str().is_empty()) {
            found = self.matching_relative(end, is_dir);
            if found.is_ignore() {
                break;
            }
        }
        found
    }

    fn matching_relative(&self, path: &Path, is_dir: bool) -> Match<usize> {
        if path.as_os_str().is_empty() {
            return Match::None;
        }
        self.matcher.matched(path, is_dir).map(|glob| {
            let is_origin = |origin: &Origin| origin.pattern.trim_end() == glob.original();
            self.origins.iter().rposition(is_origin).unwrap_or(self.origins.len() - 1)
        })
    }
}
