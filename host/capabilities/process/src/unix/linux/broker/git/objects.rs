//! Reading a repository's refs and objects with the user's own git. A program can write the files that
//! hold the objects, so each one is checked against its name.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use sha1::Sha1;
use sha2::{Digest, Sha256};

use crate::program;
use crate::unix::linux::broker::substitutes::MAX_FILE_BYTES;

/// How far back a file's version is looked for.
const MAX_COMMITS: usize = 20_000;
const SHA1_DIGITS: usize = 40;

/// Git on one directory, with nothing that a config could make it run or fetch.
fn git(directory: &Path) -> Option<Command> {
    let system = ["/usr/bin/git", "/bin/git", "/usr/local/bin/git"]
        .map(Path::new)
        .into_iter()
        .find(|it| it.is_file());
    let found = system.map(Path::to_owned).or_else(|| program::find("git", Path::new("/")));
    let mut git = Command::new(
        found.filter(|it| !directory.parent().is_some_and(|top| it.starts_with(top)))?,
    );
    git.arg("--git-dir").arg(directory).args([
        "--no-replace-objects",
        "-c",
        "protocol.allow=never",
    ]);
    git.env_clear()
        .env("GIT_NO_LAZY_FETCH", "1")
        .current_dir("/")
        .stdin(Stdio::null())
        .stderr(Stdio::null());
    Some(git)
}

/// What the refs point to, the newest first.
pub(super) fn tips(directory: &Path) -> Vec<String> {
    let format = "--format=%(if)%(symref)%(then)%(else)%(objectname)%(end)";
    let listed = git(directory).filter(|_| directory.join("refs").is_dir());
    let listed = listed.and_then(|mut git| {
        git.args(["for-each-ref", "--sort=-creatordate", format]).output().ok()
    });
    let text =
        String::from_utf8(listed.map(|it| it.stdout).unwrap_or_default()).unwrap_or_default();
    text.split_whitespace().map(str::to_owned).collect()
}

fn name_of(kind: &str, contents: &[u8], digits: usize) -> String {
    let head = format!("{kind} {}\0", contents.len());
    match digits {
        SHA1_DIGITS => {
            hex::encode(Sha1::new().chain_update(head).chain_update(contents).finalize())
        }
        _ => hex::encode(Sha256::new().chain_update(head).chain_update(contents).finalize()),
    }
}

/// The names that git could have given a file's contents, whatever its hash and its line ends.
pub(super) fn blob_names(contents: &[u8]) -> Vec<String> {
    let lines =
        contents.split(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    let plain = lines.collect::<Vec<_>>().join(&b'\n');
    [contents, &plain]
        .into_iter()
        .flat_map(|it| [SHA1_DIGITS, 64].map(|digits| name_of("blob", it, digits)))
        .collect()
}

/// A running `git cat-file`.
pub(super) struct Objects {
    git: Child,
    answers: BufReader<ChildStdout>,
}

impl Objects {
    pub fn open(directory: &Path) -> Option<Self> {
        let mut git = git(directory)?
            .args(["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .ok()?;
        Some(Self { answers: BufReader::new(git.stdout.take()?), git })
    }

    /// An object's kind and contents.
    pub fn read(&mut self, name: &str) -> Option<(String, Vec<u8>)> {
        name.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(())?;
        self.git.stdin.as_mut()?.write_all(format!("{name}\n").as_bytes()).ok()?;
        let mut line = String::new();
        self.answers.read_line(&mut line).ok()?;
        let [_, kind, size] = line.split_whitespace().collect::<Vec<&str>>()[..] else {
            return None;
        };
        let size = size.parse::<u64>().ok().filter(|size| *size <= MAX_FILE_BYTES);
        let Some(size) = size else {
            // What follows cannot be passed over cheaply, so nothing more is asked.
            self.git.stdin = None;
            return None;
        };
        let mut contents = vec![0; size as usize + 1];
        self.answers.read_exact(&mut contents).ok()?;
        contents.pop();
        (name_of(kind, &contents, name.len()) == name).then(|| (kind.to_owned(), contents))
    }

    /// Whether a commit that can be reached from `tips` has one of these blobs at a path.
    pub fn has_version(&mut self, tips: &[String], path: &Path, blobs: &[String]) -> bool {
        let (mut waiting, mut seen) = (VecDeque::from(tips.to_vec()), HashSet::new());
        let mut entries = HashMap::new();
        while let Some(commit) = waiting.pop_front().filter(|_| seen.len() < MAX_COMMITS) {
            let Some((kind, text)) =
                seen.insert(commit.clone()).then(|| self.read(&commit)).flatten()
            else {
                continue;
            };
            let text = String::from_utf8_lossy(&text);
            let fields = text
                .lines()
                .take_while(|line| !line.is_empty())
                .filter_map(|line| line.split_once(' '));
            for (field, name) in fields.filter(|_| kind == "commit" || kind == "tag") {
                if field == "parent" || field == "object" {
                    waiting.push_back(name.to_owned());
                } else if field == "tree" {
                    let found =
                        path.iter().enumerate().try_fold(name.to_owned(), |tree, (depth, name)| {
                            let entry = entries.entry((tree.clone(), depth));
                            entry.or_insert_with(|| self.entry(&tree, name.as_bytes())).clone()
                        });
                    if found.is_some_and(|blob| blobs.contains(&blob)) {
                        return true;
                    }
                }
            }
        }
        false
    }

    /// The object under a name in a tree.
    fn entry(&mut self, tree: &str, wanted: &[u8]) -> Option<String> {
        let (_, contents) = self.read(tree).filter(|(kind, _)| kind == "tree")?;
        let mut rest = &contents[..];
        loop {
            let (head, after) = rest.split_at(rest.iter().position(|byte| *byte == 0)?);
            let (object, next) = after[1..].split_at_checked(tree.len() / 2)?;
            if head.splitn(2, |byte| *byte == b' ').nth(1) == Some(wanted) {
                return Some(hex::encode(object));
            }
            rest = next;
        }
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        // It only reads, so nothing is lost by this.
        let _ = self.git.kill().and_then(|()| self.git.wait());
    }
}
