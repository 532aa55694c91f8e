//! What a confined program may reach, worked out from the tool's grant.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolcell_fs::real_path;
use toolcell_policy::{Access, Confine, ProcessRules};

use crate::{Support, program};

/// What every program may read.
const SYSTEM: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc",
    "/opt",
    "/proc",
    "/sys",
    "/nix/store",
    "/gnu/store",
    "/snap",
    "/home/linuxbrew/.linuxbrew",
    // Often a link into /run.
    "/etc/resolv.conf",
];

/// What every program may write. `/dev/tty` never opens, as there is no terminal.
const DEVICES: &[&str] =
    &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

/// Variables that move a directory out of the home directory. What is granted in its usual place is
/// granted in the place that they name.
const MOVED: &[(&str, &str)] = &[
    ("CARGO_HOME", ".cargo"),
    ("RUSTUP_HOME", ".rustup"),
    ("PYENV_ROOT", ".pyenv"),
    ("NVM_DIR", ".nvm"),
    ("GOPATH", "go"),
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
];

/// A file or a tree, less some of what is below it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Region {
    pub root: PathBuf,
    pub holes: Vec<PathBuf>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Bounds {
    pub read: Vec<Region>,
    pub write: Vec<Region>,
    /// Directories to make if they are missing, since a program could not.
    pub wanted: Vec<PathBuf>,
    pub has_network: bool,
    pub sockets: Vec<PathBuf>,
    pub is_required: bool,
}

impl Region {
    /// None if the root itself is in a hole.
    fn new(root: PathBuf, holes: &[PathBuf]) -> Option<Self> {
        let is_open = !holes.iter().any(|hole| root.starts_with(hole));
        let holes = holes.iter().filter(|hole| hole.starts_with(&root)).cloned().collect();
        is_open.then_some(Self { root, holes })
    }

    fn covers(&self, path: &Path) -> bool {
        path.starts_with(&self.root) && !self.holes.iter().any(|hole| path.starts_with(hole))
    }
}

impl Bounds {
    /// None if programs are not to be confined.
    pub fn of(rules: &ProcessRules) -> Option<Self> {
        let confine = rules.confine();
        if confine == Confine::Off {
            return None;
        }
        let places = rules.0.places();
        let private = &places.private;
        let system = SYSTEM.iter().map(|root| real_path(Path::new(root))).filter_map(|root| {
            let home = places.home.iter().filter(|home| home.starts_with(&root) && **home != root);
            let holes = private.iter().filter(|own| own.exists()).chain(home);
            Region::new(root.clone(), &holes.cloned().collect::<Vec<_>>())
        });
        let readable = with_moved(rules, rules.0.roots(Access::Read)).into_iter();
        let read = system.chain(readable.filter_map(|root| Region::new(root, private))).collect();

        let named: Vec<_> = rules.0.named_for_writing().collect();
        let is_named = |path: &PathBuf| named.iter().any(|(root, _)| real_path(root) == *path);
        // What is on PATH runs later, unconfined, so it is writable only if it is named outright.
        let on_path = program::search_path().into_iter().map(|directory| real_path(&directory));
        let roots = with_moved(rules, rules.0.roots(Access::Write));
        let is_exposed = |path: &PathBuf| {
            !path.starts_with(&places.workspace)
                && roots.iter().any(|root| path != root && path.starts_with(root))
                && !is_named(path)
        };
        let holes: Vec<_> = private
            .iter()
            .chain(&places.unwritable)
            .cloned()
            .chain(on_path.filter(is_exposed))
            .collect();
        let roots = roots.into_iter().chain(DEVICES.iter().map(PathBuf::from));
        let write: Vec<_> = roots.filter_map(|root| Region::new(root, &holes)).collect();

        let directories = named.iter().filter(|(_, is_directory)| *is_directory);
        let mut wanted = with_moved(rules, directories.map(|(path, _)| real_path(path)).collect());
        wanted.retain(|path| write.iter().any(|region| region.root == *path));

        let variable = |name: &str| std::env::var_os(name).map(PathBuf::from);
        // As with files, a link in the workspace cannot widen the grant.
        let resolve = |path: &Path| {
            if path.starts_with(&places.workspace) { path.to_owned() } else { real_path(path) }
        };
        let (has_network, sockets) = (rules.has_network(), rules.sockets(variable, resolve));
        Some(Self {
            read,
            write,
            wanted,
            has_network,
            sockets,
            is_required: confine == Confine::Required,
        })
    }

    /// If confinement is required, a part of these bounds that this system cannot enforce.
    pub fn intolerable_gap(&self) -> Option<&'static str> {
        let gaps = self.is_required.then(|| Support::probe().breaches(!self.sockets.is_empty()))?;
        gaps.first().copied()
    }

    /// Why a program cannot read this resolved path, if it cannot.
    pub fn why_unreadable(&self, rules: &ProcessRules, path: &Path) -> Option<String> {
        if !Support::probe().confines_files()
            || self.read.iter().chain(&self.write).any(|region| region.covers(path))
        {
            return None;
        }
        Some(advice(rules, path, "reach", Access::Read))
    }

    /// Why a program cannot make or change this resolved path, if it cannot.
    pub fn why_unwritable(&self, rules: &ProcessRules, path: &Path) -> Option<String> {
        let Some(region) = self.write.iter().find(|region| region.covers(path)) else {
            // A directory on PATH is writable only when it is named whole.
            let mut holes = self.write.iter().flat_map(|region| &region.holes);
            let hole = holes.find(|hole| path.starts_with(hole)).map(PathBuf::as_path);
            return Some(advice(rules, hole.unwrap_or(path), "write", Access::Write));
        };
        let directory = path.ancestors().skip(1).find(|directory| directory.exists())?;
        let hole = region.holes.iter().find(|hole| hole.starts_with(directory))?;
        Some(format!(
            "nothing can be made or removed directly in {}, because {} is below it and must stay unwritable. \
             Move that out of the tool's fs.write.",
            directory.display(),
            hole.display(),
        ))
    }
}

fn advice(rules: &ProcessRules, path: &Path, verb: &str, access: Access) -> String {
    let (places, tool, shown) = (rules.0.places(), rules.grant().tool(), path.display());
    if places.private.iter().chain(&places.unwritable).any(|own| path.starts_with(own)) {
        return format!(
            "{shown} is one of toolcell's own files, which no grant lets a program {verb}."
        );
    }
    let temporary = if path.parent() == Some(Path::new("/tmp")) {
        " For scratch files, use $TMPDIR."
    } else {
        ""
    };
    let advice = rules.0.advice_for_programs(access, path);
    format!("programs of `{tool}` may not {verb} {shown}.{temporary} {advice}")
}

/// The roots, and their counterparts in directories that an inherited variable has moved. A ceiling
/// names the places that it allows, so under one nothing is added.
fn with_moved(rules: &ProcessRules, mut roots: Vec<PathBuf>) -> Vec<PathBuf> {
    let Some(home) = rules.0.places().home.as_ref().filter(|_| !rules.0.has_ceiling()) else {
        return roots;
    };
    for (variable, usual) in MOVED.iter().filter(|(variable, _)| rules.inherits(variable)) {
        let Some(moved) =
            std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
        else {
            continue;
        };
        let usual = real_path(&home.join(usual));
        let below = roots.iter().filter_map(|root| root.strip_prefix(&usual).ok());
        let moved = real_path(&moved);
        let counterparts: Vec<_> = below
            .map(|rest| moved.components().chain(rest.components()).collect::<PathBuf>())
            .collect();
        roots.extend(counterparts);
    }
    roots
}
