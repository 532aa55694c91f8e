//! Telling from a failed program's last words whether confinement stopped it.
//!
//! The broker knows what it has refused. This is for the rest: listing a folder, UDP, and systems that
//! have no broker. The kernel says only "permission denied", and a model that reads just that tries `sudo` and
//! `chmod`. A wrong guess here costs one sentence.

use std::path::PathBuf;

use toolcell_policy::{Access, ProcessRules, Refusal};

use crate::Support;
use crate::bounds::{Bounds, Network};
use crate::commands::Findings;
use crate::system::is_socket;

const MAX_OUTPUT_BYTES: usize = 64 << 10;
/// How many lines before a refusal may say what was refused.
const CONTEXT_LINES: usize = 6;

const REFUSED: &[&str] =
    &["permission denied", "eacces", "operation not permitted", "not a git repository: "];
const NO_REPOSITORY: &str = "not a git repository (or any";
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

/// If confinement is the likely cause of the failure that ends `output`, and the `findings` do not
/// say so already: how, and what to change.
pub fn obstacle(rules: &ProcessRules, output: &str, findings: &mut Findings) -> Option<String> {
    if !rules.grant().runs_processes() || !findings.refusals.is_empty() {
        return None;
    }
    let output =
        &output[output.ceil_char_boundary(output.len().saturating_sub(MAX_OUTPUT_BYTES))..];
    let lower = output.to_lowercase();
    if findings.wanted_udp && lower.contains("broken pipe") && lower.contains("send") {
        findings.refuse(rules.grant().refuse_open_network("use UDP")?);
        return None;
    }
    if !has_any(&lower, REFUSED) && !has_any(&lower, OFFLINE) && !lower.contains(NO_REPOSITORY) {
        return None;
    }
    let bounds = Bounds::of(rules).filter(|_| Support::probe().confines_files())?;
    let lines: Vec<&str> = output.lines().collect();
    let cause = (0..lines.len()).find_map(|index| {
        let before = &lines[index.saturating_sub(CONTEXT_LINES)..index];
        cause(rules, &bounds, lines[index], before, findings.wanted_udp)
    })?;
    match cause {
        Cause::Refused(refusal) => {
            findings.refuse(refusal);
            None
        }
        Cause::Likely(cause) => Some(format!("Confinement is the likely cause: {cause}")),
    }
}

enum Cause {
    Refused(Refusal),
    Likely(String),
}

fn cause(
    rules: &ProcessRules,
    bounds: &Bounds,
    line: &str,
    before: &[&str],
    wanted_udp: bool,
) -> Option<Cause> {
    let (tool, lower, has_broker) =
        (rules.grant().tool(), line.to_lowercase(), Support::probe().broker);
    let closed = |wanted| rules.grant().refuse_open_network(wanted).map(Cause::Refused);
    let sockets =
        || format!("programs of `{tool}` may connect only to the Unix sockets in process.sockets.");
    let blocked = |path: PathBuf| {
        let writing = || bounds.obstacle(rules, Access::Write, &path).filter(|_| !has_broker);
        let reading = bounds.obstacle(rules, Access::Read, &path).filter(|_| path.exists());
        reading.filter(|_| !has_broker || path.is_dir()).or_else(writing).map(Cause::Refused)
    };
    let is_offline = bounds.network == Network::None && !has_broker;
    if is_offline && has_any(&lower, OFFLINE) {
        return closed("use the network");
    }
    if lower.contains(NO_REPOSITORY) {
        let mut above = rules.0.places().workspace.ancestors().skip(1);
        return blocked(above.find(|directory| directory.join(".git").exists())?.to_owned());
    }
    if !has_any(&lower, REFUSED) {
        return None;
    }
    if lower.contains("(publickey") {
        return Some(Cause::Likely(format!(
            "programs of `{tool}` use the user's ssh keys only for git. The `ssh` tool logs in to other hosts."
        )));
    }
    let path = last_path(rules, line).filter(|path| !path.starts_with("/dev/udp"));
    if wanted_udp && path.as_ref().is_none_or(|path| !path.exists()) {
        return closed("use UDP");
    }
    if !has_broker {
        if has_any(&lower, &[".sock", "unix:", "unix socket"])
            || path.as_deref().is_some_and(is_socket)
        {
            return Some(Cause::Likely(sockets()));
        }
        if path.is_none() && has_any(&lower, &["socket", "connect", "listen", "dial "]) {
            return if is_offline {
                closed("use the network")
            } else {
                Some(Cause::Likely(sockets()))
            };
        }
    }
    // Rust programs name the file some lines before the cause.
    let earlier = || {
        let before = before.iter().rev().filter(|_| lower.contains("os error"));
        before.filter_map(|line| last_path(rules, line)).next()
    };
    let relative =
        || Some(toolcell_fs::real_path(&rules.0.places().workspace.join(relative_path(line)?)));
    blocked(path.or_else(earlier).or_else(relative)?)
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
