//! Keeping the workspace where the client works.
//!
//! The base is where the client began, or the root to which it has changed since. From there it can
//! enter the other worktrees of the same repository. Its agents may be in several at once, so each call
//! has its own workspace, and all of them stay open until the base changes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcell_fs::{git, real_path};
use toolcell_policy::Places;

use super::{Origin, Workspace, below};
use crate::Options;

const REMEDY: &str = "add `--workspace DIR` to its arguments in the client's MCP settings";

/// The argument in which a client's hook gives the agent's current directory. No tool sees it.
pub const DIRECTORY_ARGUMENT: &str = "_cwd";

/// What a client has said of where it works.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Whereabouts {
    /// Its roots, in its order. One that is no path on this machine stands as the client wrote it.
    pub roots: Vec<PathBuf>,
    /// The current directory of the agent that makes this call.
    pub directory: Option<PathBuf>,
}

/// The workspace of one call.
pub(crate) struct Found {
    pub workspace: Arc<Workspace>,
    /// Whether the call before had another.
    pub has_moved: bool,
    /// Whether a workspace has closed or lost a root, so that leases must be reviewed.
    pub has_narrowed: bool,
    /// The agent's directory, if that is nowhere toolcell can follow.
    pub stray: Option<PathBuf>,
}

#[derive(Default)]
pub(crate) struct Workspaces {
    base: Option<Arc<Workspace>>,
    /// The base and the worktrees that have been entered from it.
    open: HashMap<PathBuf, Arc<Workspace>>,
    /// The last call's workspace, and what the client had said for it.
    last: Option<(Arc<Workspace>, Whereabouts)>,
}

/// Whether a folder holds too much to be taken unless the user names it.
fn is_too_much(options: &Options, folder: &Path) -> bool {
    let home = options.locations.home.as_deref();
    folder.parent().is_none() || home.is_some_and(|home| real_path(home).starts_with(folder))
}

/// The client's roots that can be a workspace, resolved.
fn usable(options: &Options, roots: &[PathBuf]) -> Vec<PathBuf> {
    let resolved = roots.iter().filter(|root| root.is_absolute()).map(|root| real_path(root));
    resolved.filter(|root| root.is_dir() && !is_too_much(options, root)).collect()
}

/// `--workspace`, else the client's first usable root, else the current directory.
fn first_choice(options: &Options, roots: &[PathBuf]) -> Result<PathBuf, String> {
    let root = usable(options, roots).into_iter().next();
    let spelt = options.workspace.clone().or(root).or_else(|| roots.first().cloned());
    if let Some(root) = spelt.as_ref().filter(|it| options.workspace.is_none() && it.is_relative())
    {
        return Err(format!(
            "There is no workspace: the client's root {} is no folder on this machine. To name \
             one, {REMEDY}.",
            root.display()
        ));
    }
    let spelt = spelt.map_or_else(std::env::current_dir, std::path::absolute);
    let path = real_path(&spelt.map_err(|error| format!("cannot find the workspace: {error}"))?);
    if !path.is_dir() {
        return Err(format!("the workspace {} is not a directory", path.display()));
    }
    if options.workspace.is_none() && is_too_much(options, &path) {
        return Err(format!(
            "There is no workspace: toolcell was started in {}, which is too much to take unasked. \
             Start it in a project, or {REMEDY}.",
            path.display()
        ));
    }
    Ok(path)
}

/// If a folder is in a checkout of the same repository as `base`, the tops of the two.
fn checkouts(options: &Options, base: &Path, folder: &Path) -> Option<(PathBuf, PathBuf)> {
    let home = options.locations.home.as_deref().map(real_path);
    let own = git::repository(base, home.as_deref())?;
    // The folder may be in a submodule.
    let first = git::repository(folder, home.as_deref());
    let mut around =
        std::iter::successors(first, |it| git::repository(it.root.parent()?, home.as_deref()));
    around.find(|it| it.git_directory == own.git_directory).map(|other| (own.root, other.root))
}

impl Workspaces {
    /// The last call's workspace.
    pub fn current(&self) -> Option<Arc<Workspace>> {
        self.last.as_ref().map(|(workspace, _)| workspace.clone())
    }

    /// Those in which leases may live on.
    pub fn open(&self) -> HashMap<PathBuf, Arc<Workspace>> {
        self.open.clone()
    }

    /// The workspace for a call of a client that has said this.
    pub fn follow(&mut self, options: &Options, said: Whereabouts) -> Result<Found, String> {
        if let Some((workspace, _)) = self.last.as_ref().filter(|(_, last)| *last == said)
            && said.directory.is_none()
            && !self.open.is_empty()
        {
            let workspace = workspace.clone();
            return Ok(Found { workspace, has_moved: false, has_narrowed: false, stray: None });
        }
        let roots = usable(options, &said.roots);
        let had_roots = self.last.as_ref().is_some_and(|(_, last)| !last.roots.is_empty());
        let is_named = options.workspace.is_some();
        let kept = self.base.as_ref().map(|base| &base.path).filter(|base| {
            // The same folder of another worktree
            let is_sibling = |root: &PathBuf| {
                let tops = checkouts(options, base, root);
                tops.is_some_and(|(from, to)| base.strip_prefix(from) == root.strip_prefix(to))
            };
            is_named || roots.contains(base) || roots.first().is_some_and(is_sibling)
        });
        let path = match kept {
            Some(base) => base.clone(),
            None if had_roots && said.roots.is_empty() => {
                self.open.clear();
                return Err("There is no workspace: the client has closed all its roots.".into());
            }
            None => first_choice(options, &said.roots).inspect_err(|_| self.open.clear())?,
        };
        let entered = roots.first().filter(|_| !roots.contains(&path));
        let others = roots.iter().filter(|root| !is_named && Some(*root) != entered);
        let (base, has_narrowed) = self.rebase(options, path, others);

        let directory = said.directory.as_deref().map(real_path);
        let is_in = |root: &Path| directory.as_ref().is_some_and(|it| it.starts_with(root));
        let other_root =
            base.added.iter().map(PathBuf::from).find(|root| is_in(root) && !is_in(&base.path));
        let mut places = directory.iter().chain(entered);
        let workspace = match (places.find_map(|it| checkouts(options, &base.path, it)), other_root)
        {
            (_, Some(root)) => self.enter_root(options, &base, root),
            (Some((from, to)), _) if from != to => self.enter(options, &base, from, to)?,
            _ => base.clone(),
        };
        // A worktree that has been removed would pass for a folder of the checkout around it.
        let stray = directory.filter(|directory| {
            let is_known = is_named
                || directory.starts_with(&workspace.path)
                || checkouts(options, &base.path, directory).is_some();
            !is_known || !directory.is_dir()
        });
        let has_moved = self.current().is_some_and(|last| last.path != workspace.path);
        self.last = Some((workspace.clone(), said));
        Ok(Found { workspace, has_moved, has_narrowed, stray })
    }

    /// Makes `path` the base, with these further roots. It also says whether an earlier base differed.
    fn rebase<'a>(
        &mut self,
        options: &Options,
        path: PathBuf,
        roots: impl Iterator<Item = &'a PathBuf>,
    ) -> (Arc<Workspace>, bool) {
        let old = self.base.clone();
        let mut new = Workspace::new(options, path);
        let ceiling = |folder: &Path| new.nearest_ceiling(folder).map(|it| it.map(|it| it.0));
        // A ceiling of another root would bind nothing here, so such a root stays closed.
        let is_open = |root: &&PathBuf| {
            !root.starts_with(&new.path)
                && ceiling(root).is_ok_and(|it| it.is_none() || Ok(it) == ceiling(&new.path))
        };
        let entries = roots.filter(is_open).filter_map(|root| root.to_str());
        let added = entries.filter(|it| Places::check(it).is_ok()).map(str::to_owned).collect();
        new.added = added;
        if let Some(old) = old.as_ref().filter(|old| old.path == new.path) {
            if old.added == new.added && self.open.contains_key(&old.path) {
                return (old.clone(), false);
            }
            (new.store, new.seen) = (old.store.clone(), old.seen.clone());
        }
        let new = Arc::new(new);
        self.open = [(new.path.clone(), new.clone())].into();
        self.base = Some(new.clone());
        (new, old.is_some())
    }

    /// Another of the client's roots, from which the base is a further root in turn.
    fn enter_root(&mut self, options: &Options, base: &Workspace, root: PathBuf) -> Arc<Workspace> {
        let [workspace, from, to] = [(); 3].map(|()| base.path.clone());
        let mut added = base.added.clone();
        added.extend(base.path.to_str().filter(|it| Places::check(it).is_ok()).map(str::to_owned));
        let origin = Some(Origin { workspace, from, to });
        let new = || Workspace { added, origin, ..Workspace::new(options, root.clone()) }.into();
        self.open.entry(root.clone()).or_insert_with(new).clone()
    }

    /// The folder of another checkout that corresponds to the base.
    fn enter(
        &mut self,
        options: &Options,
        base: &Workspace,
        from: PathBuf,
        to: PathBuf,
    ) -> Result<Arc<Workspace>, String> {
        let path = below(&to, base.path.strip_prefix(&from).unwrap_or(&base.path));
        if !path.is_dir() || real_path(&path) != path {
            return Err(format!(
                "There is no workspace: the client is in the worktree {}, which has no folder {}.",
                to.display(),
                path.display()
            ));
        }
        let origin = Origin { workspace: base.path.clone(), from, to };
        let new = || Workspace {
            added: base.added.clone(),
            origin: Some(origin),
            ..Workspace::new(options, path.clone())
        };
        Ok(self.open.entry(path.clone()).or_insert_with(|| new().into()).clone())
    }
}
