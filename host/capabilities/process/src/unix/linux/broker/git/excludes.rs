//! Having git ignore the files that it may not read, so that `git add -A` and `git stash -u` work.

use std::fs::File;
use std::path::Path;

use toolcell_fs::Ignored;
use toolcell_policy::Access;

use crate::patterns::{alternatives, exception};
use crate::unix::linux::broker::call::Call;
use crate::unix::linux::broker::resolve::Target;
use crate::unix::linux::broker::{Broker, Outcome, processes, substitutes};

/// The commands that read or remove untracked files. Only they are worth a search for secrets.
const GATHERING: [&str; 4] = ["add", "stage", "stash", "clean"];

/// A path as a pattern that matches nothing else.
fn literal(path: &Path) -> String {
    let escaped = |letter: char| {
        if r"\*?[ ".contains(letter) { format!("\\{letter}") } else { letter.into() }
    };
    path.to_string_lossy().replace('\n', "?").chars().map(escaped).collect()
}

impl Broker {
    /// The file `info/exclude`, with the denied files in front. Its own lines outrank those.
    pub(in crate::unix::linux::broker) fn excludes(
        &mut self,
        call: &Call,
        file: &Path,
    ) -> Outcome<File> {
        let (rules, own) = (self.judge.rules.clone(), substitutes::contents(file)?);
        // By now git is at the top of its work tree.
        let top = call.in_proc("cwd").read_link()?;
        if self.judge.is_unguarded(&top.join(".git")) {
            return substitutes::in_memory(&own);
        }
        let mut lines = Vec::new();
        for (anchor, entries) in rules.patterns(Access::Read) {
            for entry in entries {
                if let Some(path) = exception(rules.places(), entry) {
                    lines.extend(
                        path.strip_prefix(&top).map(|inside| format!("!/{}", literal(inside))),
                    );
                    continue;
                }
                let (lift, pattern) =
                    entry.strip_prefix('!').map_or(("", entry), |rest| ("!", rest));
                let is_anchored =
                    pattern.trim_end_matches('/').contains('/') && !pattern.starts_with("**/");
                let pattern = match anchor.strip_prefix(&top) {
                    _ if !is_anchored => pattern.to_owned(),
                    Ok(inside) => {
                        format!("/{}/{}", literal(inside), pattern.trim_start_matches('/'))
                            .replace("//", "/")
                    }
                    Err(_) => continue,
                };
                lines.extend(
                    alternatives(&pattern).into_iter().map(|pattern| format!("{lift}{pattern}")),
                );
            }
        }
        if processes::read(call.thread, "cmdline").split('\0').any(|word| GATHERING.contains(&word))
        {
            let files =
                Ignored::new(rules.clone()).files_below(&top).into_iter().map(|file| file.path());
            let secrets = files.filter(|it| {
                rules.is_suspect(it) && self.judge.content(&Target::at(it), None).is_err()
            });
            lines.extend(
                secrets.filter_map(|it| Some(format!("/{}", literal(it.strip_prefix(&top).ok()?)))),
            );
        }
        substitutes::in_memory(&[lines.join("\n").as_bytes(), b"\n", &own].concat())
    }
}
