//! Telling from a failed program's last words whether confinement stopped it.
//!
//! The kernel says only "permission denied", and a model that reads just that tries `sudo` and
//! `chmod`. A wrong guess here costs one sentence.

use std::path::PathBuf;

use toolcell_policy::{Access, ProcessRules};

use crate::Support;
use crate::bounds::Bounds;
use crate::system::is_socket;

const MAX_OUTPUT_BYTES: usize = 64 << 10;
/// How many lines before a refusal may say what was refused.
const CONTEXT_LINES: usize = 6;

const REFUSED: &[&str] =
    &["permission denied", "eacces", "operation not permitted", "not a git repository: "];
/// A refusal that is given by its number alone.
const BARE: &[&str] = &["errno 13", "os error 13"];
const OFFLINE: &[&str] = &[
    "could not resolve",
    "couldn't resolve",
    "failure in name resolution",
    "name or service not known",
    "failed to connect",
    "couldn't connect",
    "could not connect",
    "failed to establish a new connection",
    "eai_again",
    "enotfound",
    "dns error",
];

fn has_any(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// If confinement is the likely cause of the failure that ends `output`: how, and what to change.
pub fn obstacle(rules: &ProcessRules, output: &str) -> Option<String> {
    if !rules.grant().runs_processes() || !Support::probe().confines_files() {
        return None;
    }
    let bounds = Bounds::of(rules)?;
    let output =
        &output[output.ceil_char_boundary(output.len().saturating_sub(MAX_OUTPUT_BYTES))..];
    let lines: Vec<&str> = output.lines().collect();
    let cause = (0..lines.len()).find_map(|index| {
        cause(rules, &bounds, lines[index], &lines[index.saturating_sub(CONTEXT_LINES)..index])
    })?;
    // Whatever follows must not run into a last line of TOML.
    let end = if cause.contains('\n') { "\n" } else { "" };
    Some(format!("Confinement is the likely cause: {cause}{end}"))
}

fn cause(rules: &ProcessRules, bounds: &Bounds, line: &str, before: &[&str]) -> Option<String> {
    let (tool, lower) = (rules.grant().tool(), line.to_lowercase());
    let offline = || format!("programs of `{tool}` have no network. {}", rules.advice_on_network());
    let sockets =
        || format!("programs of `{tool}` may connect only to the Unix sockets in process.sockets.");
    let blocked = |path: PathBuf| {
        bounds.why_unreadable(rules, &path).or_else(|| bounds.why_unwritable(rules, &path))
    };
    if !bounds.has_network && has_any(&lower, OFFLINE) {
        return Some(offline());
    }
    if lower.contains("not a git repository (or any") {
        let mut above = rules.0.places().workspace.ancestors().skip(1);
        return above
            .find(|directory| directory.join(".git").exists())
            .and_then(|root| blocked(root.to_owned()));
    }
    if lower.contains("permission denied") && has_any(&lower, &["(publickey", "load key"]) {
        return Some(format!(
            "programs of `{tool}` cannot read ssh keys. They can use an agent, if \"$SSH_AUTH_SOCK\" is in process.sockets \
             (as for the `git` tool), or a key that is in fs.read."
        ));
    }
    if !has_any(&lower, REFUSED) {
        return None;
    }
    let path = last_path(rules, line);
    if has_any(&lower, &[".sock", "unix:", "unix socket"]) || path.as_deref().is_some_and(is_socket)
    {
        return Some(sockets());
    }
    if path.is_none() && has_any(&lower, &["socket", "connect", "listen", "dial "]) {
        return Some(if bounds.has_network { sockets() } else { offline() });
    }
    // Rust programs name the file some lines before the cause.
    let earlier = || {
        before
            .iter()
            .rev()
            .filter(|_| lower.contains("os error"))
            .find_map(|line| last_path(rules, line))
    };
    if let Some(path) = path.or_else(earlier) {
        return blocked(path);
    }
    // Unless the rules leave out a part of the workspace, a relative path is never their doing.
    let workspace = &rules.0.places().workspace;
    if !rules.0.roots(Access::Write).iter().any(|root| workspace.starts_with(root))
        && let Some(path) = relative_path(line)
    {
        return blocked(toolcell_fs::real_path(&workspace.join(path)));
    }
    (has_any(&lower, BARE) && !line.contains(['\'', '"', '`'])).then(|| {
        let network = if bounds.has_network { "" } else { ", process.network" };
        format!(
            "programs of `{tool}` are held to its fs.read, fs.write{network} and process.sockets."
        )
    })
}

/// The name that a line quotes, or else the one that stands before its last colon.
fn relative_path(line: &str) -> Option<&str> {
    let quoted = line.rsplit(['\'', '"', '‘', '’']).nth(1);
    let bare = || line.rsplit(": ").nth(1).map(|name| name.trim_start_matches("cannot create "));
    quoted.or_else(bare).filter(|name| !name.is_empty())
}

/// The last path in a line that is spelt so that it could lie outside the workspace, resolved.
fn last_path(rules: &ProcessRules, line: &str) -> Option<PathBuf> {
    let is_break = |letter: char| letter.is_whitespace() || "'\"`‘’()[]<>,;=".contains(letter);
    // A shell or another program may put its own path first.
    let line = line
        .split_once(": ")
        .filter(|(first, rest)| first.starts_with('/') && rest.contains(": "))
        .map_or(line, |(_, rest)| rest);
    // A blank in the workspace's or the home directory's own path does not end a word.
    let places = rules.0.places();
    let bases =
        [&places.workspace].into_iter().chain(&places.home).filter_map(|base| base.to_str());
    let line =
        bases.fold(line.to_owned(), |line, base| line.replace(base, &base.replace(' ', "\0")));
    let word =
        line.rsplit(is_break).find(|word| word.starts_with('/') || word.starts_with("../"))?;
    let path = word.trim_end_matches([':', '.']).replace('\0', " ");
    Some(toolcell_fs::real_path(&places.workspace.join(path)))
}
