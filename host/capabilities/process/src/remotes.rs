//! The git remotes that a workspace had when toolcell first ran a program there.
//!
//! A program may add a remote, but that must not give programs another host. So the first list is kept
//! in the state directory, as `remotes/KEY.json` with a `version`, which is 1.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolcell_fs::{real_path, replace_private};
use toolcell_policy::Places;
use url::Url;

use crate::family::key_of;

const VERSION: u32 = 1;

/// Where a workspace's remotes are.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Remotes {
    version: u32,
    /// Each as `host:port`.
    pub hosts: Vec<String>,
    /// The git directories of those on this machine.
    pub folders: Vec<PathBuf>,
}

impl Remotes {
    /// The kept list. At first sight it is made of `urls`, unless programs have been at work there
    /// already: in another work tree of the repository, or in a workspace that holds this one.
    pub fn of(state: &Path, places: &Places, urls: &[String]) -> io::Result<Self> {
        let file = |folder: &Path| state.join("remotes").join(key_of(folder) + ".json");
        let git = places.repository.as_ref().map(|repository| &*repository.git_directory);
        let related =
            [&*places.workspace].into_iter().chain(git.into_iter().flat_map(Path::ancestors));
        let kept = related.map(file).find_map(|file| std::fs::read(file).ok());
        // A list that cannot be read gives nothing, and is left as it is.
        let remotes = match kept.map(|bytes| serde_json::from_slice::<Self>(&bytes)) {
            Some(Ok(remotes)) if remotes.version == VERSION => remotes,
            Some(_) => return Ok(Self::default()),
            None => Self::at(places, urls),
        };
        for file in [&*places.workspace].into_iter().chain(git).map(file).filter(|it| !it.exists())
        {
            replace_private(&file, |file| file.write_all(&serde_json::to_vec(&remotes)?))?;
        }
        Ok(remotes)
    }

    fn at(places: &Places, urls: &[String]) -> Self {
        let mut remotes = Self { version: VERSION, ..Self::default() };
        let root = places.repository.as_ref().map_or(&places.workspace, |it| &it.root);
        for url in urls {
            match locate(url, places.home.as_deref()) {
                Some(Ok(host)) => remotes.hosts.push(host),
                Some(Err(path)) => {
                    let path = root.join(path);
                    let candidates =
                        [path.join(".git"), path.clone(), path.with_added_extension("git")];
                    let is_git =
                        |it: &PathBuf| it.join("HEAD").is_file() && it.join("objects").is_dir();
                    let found = candidates.into_iter().find(is_git).map(|it| real_path(&it));
                    remotes.folders.extend(found.filter(|path| path.to_str().is_some()));
                }
                None => {}
            }
        }
        remotes
    }
}

/// A remote's `host:port`, or else its path on this machine.
fn locate(url: &str, home: Option<&Path>) -> Option<Result<String, PathBuf>> {
    let by_ssh = |alias: &str, port| toolcell_net::ssh::first_hop(alias, port, home).map(Ok);
    if url.contains("://") {
        let url = Url::parse(url).ok()?;
        return match url.scheme() {
            "file" => url.to_file_path().ok().map(Err),
            "ssh" | "git+ssh" | "ssh+git" => by_ssh(url.host_str()?, url.port()),
            "git" => Some(Ok(format!("{}:{}", url.host_str()?, url.port().unwrap_or(9418)))),
            _ => Some(Ok(format!("{}:{}", url.host_str()?, url.port_or_known_default()?))),
        };
    }
    match url.split_once(':').filter(|(host, _)| !host.contains('/')) {
        Some((_, rest)) if rest.starts_with(':') => None,
        Some((login, _)) => by_ssh(login.rsplit('@').next()?, None),
        None => Some(Err(url
            .strip_prefix("~/")
            .zip(home)
            .map_or(url.into(), |(it, home)| home.join(it)))),
    }
}
