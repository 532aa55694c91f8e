//! Judging a new git config by the keys that it adds.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use toolcell_fs::git::{Setting, parse_settings};
use toolcell_fs::real_path;
use toolcell_policy::Access;

use crate::unix::linux::broker::{Broker, substitutes};

/// The keys that neither name a program nor lead git to other files, by section. `*` is every key.
const HARMLESS: &[(&str, &str)] = &[
    (
        "core",
        "repositoryformatversion filemode bare logallrefupdates symlinks ignorecase precomposeunicode autocrlf eol \
         safecrlf quotepath sparsecheckout sparsecheckoutcone untrackedcache longpaths abbrev commentchar whitespace \
         compression preloadindex splitindex commitgraph multipackindex",
    ),
    ("extensions", "objectformat refstorage worktreeconfig partialclone relativeworktrees"),
    ("user", "name email"),
    ("author", "name email"),
    ("committer", "name email"),
    (
        "branch",
        "remote pushremote merge rebase description autosetupmerge autosetuprebase sort gh-merge-base",
    ),
    (
        "remote",
        "url pushurl fetch push tagopt mirror promisor partialclonefilter prune pushdefault gh-resolved",
    ),
    ("submodule", "url active branch path recurse"),
    ("pull", "rebase ff"),
    ("push", "default autosetupremote followtags"),
    ("fetch", "prune prunetags"),
    ("merge", "ff conflictstyle"),
    ("rebase", "autostash autosquash updaterefs"),
    ("commit", "gpgsign verbose"),
    ("tag", "gpgsign sort"),
    ("init", "defaultbranch"),
    ("diff", "renames algorithm"),
    ("gc", "auto autodetach"),
    ("maintenance", "auto"),
    ("rerere", "enabled autoupdate"),
    ("lfs", "repositoryformatversion"),
    ("receive", "denycurrentbranch denynonfastforwards"),
    ("advice", "*"),
    ("color", "*"),
    ("index", "*"),
    ("status", "*"),
];

fn is_harmless(Setting { name, value, .. }: &Setting) -> bool {
    let (section, key) = name.split_once('.').unwrap_or_default();
    let is_listed = |(known, keys): &(&str, &str)| {
        *known == section && keys.split_whitespace().any(|it| it == "*" || it == key)
    };
    // An address such as `ext::COMMAND` names a program, and one that starts with a dash is an option.
    let address = value.split(|byte| b"/[@".contains(byte)).next().unwrap_or_default();
    let is_command = value.starts_with(b"-") || address.windows(2).any(|pair| pair == b"::");
    HARMLESS.iter().any(is_listed)
        && !(is_command && ["url", "pushurl", "remote", "pushremote", "pushdefault"].contains(&key))
}

impl Broker {
    /// What is wrong with a config's new contents, as a clause that follows "write PATH".
    pub(in crate::unix::linux::broker) fn fault_in_config(
        &mut self,
        path: &Path,
        contents: &[u8],
    ) -> Option<String> {
        let Some(new) = parse_settings(contents) else {
            return Some(" with text that is no plain config".to_owned());
        };
        let old = substitutes::contents(path)
            .ok()
            .and_then(|old| parse_settings(&old))
            .unwrap_or_default();
        // A submodule's config says where its work tree is.
        let mut is_own_tree = |setting: &Setting| {
            let tree = real_path(&path.with_file_name(OsStr::from_bytes(&setting.value)));
            setting.name == "core.worktree"
                && !self.is_of_repository(path)
                && self.judge.place_in_git(&tree).is_none()
                && self.reaches(Access::Write, &tree)
        };
        let harmful =
            new.iter().find(|it| !old.contains(it) && !is_harmless(it) && !is_own_tree(it))?;
        Some(format!(" to set {}", harmful.name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_runs_nothing_is_harmless() {
        for (text, expected) in [
            ("[branch \"a\"]\n\tremote = origin\n\tmerge = refs/heads/a", Some(true)),
            ("[remote \"b\"]\r\nurl = ssh://git@[::1]/x\r\n", Some(true)),
            ("[remote \"b\"]\nurl = ext::sh -c x", Some(false)),
            ("[remote \"b\"]\nuploadpack = x", Some(false)),
            ("[user] name = a\n[Core] FsMonitor = x", Some(false)),
            ("[include]\npath = x", Some(false)),
            ("[color.x]\ny = z\n[diff \"x\"]\ntextconv = x", Some(false)),
            ("[user]\rname = a", None),
            ("[user]\n!\n[core]\npager = x", None),
        ] {
            let settings = parse_settings(text.as_bytes());
            assert_eq!(settings.map(|all| all.iter().all(is_harmless)), expected, "{text}");
        }
    }
}
