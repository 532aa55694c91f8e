//! What one process shares among its clients, and reloading it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;
use toolcell_fs::Store;
use toolcell_policy::{Document, Registry, Role};
use toolcell_runtime::{ClientId, Plugin, Runtime, lock};

use crate::approval::Approvals;
use crate::audit::Audit;
use crate::custom::{Listing, Revision, Slots};
use crate::jobs::Jobs;
use crate::running::RunningCalls;
use crate::{Catalog, Loaded, Locations, Manifest, Page, Workspace, registries};

/// Calls that may be running or waiting at once.
pub(crate) const MAX_CALLS: usize = 1024;
/// How long the end of the process waits for stopped calls to clean up.
const SHUTDOWN_WAIT: Duration = Duration::from_secs(5);

/// A plugin that is embedded in the binary.
#[derive(Debug, Clone, Copy)]
pub struct BuiltIn {
    /// Its folder in `plugins/`.
    pub name: &'static str,
    /// The component.
    pub bytes: &'static [u8],
    /// The component's SHA-256, in hex.
    pub digest: &'static str,
    /// The snapshot of its manifest.
    pub manifest: &'static str,
}

impl BuiltIn {
    fn load(&self) -> Result<Arc<Loaded>, StartError> {
        let manifest = Manifest::parse(self.manifest)
            .map_err(|fault| StartError(format!("plugin {}: {fault}", self.name)))?;
        Ok(Loaded::new(Plugin::built_in(self.name, self.bytes, self.digest).into(), manifest))
    }
}

/// What the command line decides.
#[derive(Debug, Clone)]
pub struct Options {
    /// The host's own files.
    pub locations: Locations,
    /// `--workspace`.
    pub workspace: Option<PathBuf>,
    /// `--session-id`.
    pub session_id: String,
    /// `--fallback-encoding`.
    pub fallback_encoding: Option<String>,
    /// The embedded plugins.
    pub built_ins: &'static [BuiltIn],
    /// The embedded `registry.toml`.
    pub built_in_registry: &'static str,
    /// The embedded manual.
    pub manual: &'static [Page],
    /// `--structured`.
    pub structured: bool,
}

/// Why toolcell cannot start.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct StartError(pub String);

/// The runtime, the catalog, the workspace, and the calls in progress.
pub struct Host {
    /// What the command line decided.
    pub options: Options,
    /// Runs components.
    pub runtime: Arc<Runtime>,
    pub(crate) catalog: watch::Sender<Arc<Catalog>>,
    pub(crate) audit: Audit,
    pub(crate) jobs: Jobs,
    pub(crate) running: Arc<RunningCalls>,
    pub(crate) approvals: Approvals,
    /// Each call holds a permit to its very end.
    pub(crate) calls: Arc<Semaphore>,
    /// Changes whenever a call starts or ends.
    pub(crate) activity: watch::Sender<()>,
    /// Cancelled when the process begins to end.
    pub(crate) stopping: CancellationToken,
    /// Each client's profile.
    pub(crate) clients: Mutex<HashMap<ClientId, Option<String>>>,
    /// Held for a whole reload.
    sources: Mutex<(registries::Files, Slots)>,
    loads_custom: AtomicBool,
    /// For small and for large plugins, so that a large one holds up no other.
    compilers: [Semaphore; 2],
    workspace: OnceLock<Workspace>,
    enforced_ceilings: AtomicUsize,
}

/// At the start there is no last good version, so any fault is final.
fn first_registry(options: &Options) -> Result<(registries::Files, Registry), String> {
    let bytes = options.built_in_registry.as_bytes();
    let built_in = Document::parse("the built-in registry", bytes, Role::Registry)
        .map_err(|error| error.to_string())?;
    let mut files = registries::Files::new(built_in, &options.locations);
    let (registry, fault) = files.load(|_| Ok(()));
    fault.map_or(Ok((files, registry)), Err)
}

impl Host {
    /// Reads the registry and settles an interrupted commit. It compiles nothing.
    pub fn open(options: Options) -> Result<Arc<Self>, StartError> {
        let locations = &options.locations;
        // Each takes a few milliseconds, which is most of the start.
        let (registry, built_ins) = std::thread::scope(|scope| {
            let built_ins = scope.spawn(|| options.built_ins.iter().map(BuiltIn::load).collect());
            (first_registry(&options), built_ins.join())
        });
        let (files, registry) = registry.map_err(StartError)?;
        let built_ins: Result<_, _> =
            built_ins.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let catalog = Catalog {
            registry: registry.into(),
            registry_fault: None,
            built_ins: built_ins?,
            custom: Vec::new(),
            plugin_links: Listing::of(&locations.tools).links,
            places: OnceLock::new(),
            offers: Mutex::default(),
        };
        if let Err(error) = Store::recover(&locations.state) {
            tracing::warn!("{error}");
        }
        let host = Self {
            runtime: Runtime::new(
                locations.config.clone(),
                locations.state.clone(),
                locations.cache.clone(),
            ),
            catalog: watch::Sender::new(catalog.into()),
            audit: Audit::new(&locations.state),
            jobs: Jobs::default(),
            running: Arc::default(),
            approvals: Approvals::default(),
            calls: Semaphore::new(MAX_CALLS).into(),
            activity: watch::Sender::default(),
            stopping: CancellationToken::new(),
            clients: Mutex::default(),
            sources: Mutex::new((files, Slots::new(&locations.state))),
            loads_custom: AtomicBool::new(false),
            compilers: [Semaphore::new(2), Semaphore::new(1)],
            workspace: OnceLock::new(),
            enforced_ceilings: AtomicUsize::new(0),
            options,
        };
        if host.options.workspace.is_some() {
            host.fix_workspace(None).map_err(StartError)?;
        }
        Ok(host.into())
    }

    /// The plugins and the registry as they are now.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.borrow().clone()
    }

    /// The workspace, if a call has fixed it yet.
    pub fn workspace(&self) -> Option<&Workspace> {
        self.workspace.get()
    }

    /// The workspace. If there is none yet, it becomes the client's `root`, else the current directory.
    pub fn fix_workspace(&self, root: Option<PathBuf>) -> Result<&Workspace, String> {
        if let Some(workspace) = self.workspace.get() {
            return Ok(workspace);
        }
        let chosen = Workspace::choose(&self.options, root)?;
        Ok(self.workspace.get_or_init(|| chosen))
    }

    /// The workspace's ceilings. If they have just tightened, host objects are held to them too.
    pub(crate) fn ceilings(&self, workspace: &Workspace) -> Result<Arc<[Document]>, String> {
        let ceilings = workspace.ceilings()?;
        if self.enforced_ceilings.fetch_max(ceilings.len(), Ordering::Relaxed) < ceilings.len() {
            self.regrant();
        }
        Ok(ceilings)
    }

    /// Loads the custom plugins, and waits until `is_enough` or until none is still compiling.
    pub async fn load_custom(
        self: &Arc<Self>,
        is_enough: impl Fn(&Catalog) -> bool,
    ) -> Arc<Catalog> {
        if !self.loads_custom.load(Ordering::Acquire) {
            self.reload().await;
        }
        let mut catalogs = self.catalog.subscribe();
        drop(catalogs.wait_for(|catalog| is_enough(catalog) || !catalog.is_loading()).await);
        self.catalog()
    }

    /// Reads the registry and the custom-tool directory again, and gives the directories to watch.
    pub(crate) async fn reload(self: &Arc<Self>) -> Vec<PathBuf> {
        let host = self.clone();
        tokio::task::spawn_blocking(move || host.reload_now()).await.unwrap_or_default()
    }

    fn reload_now(self: &Arc<Self>) -> Vec<PathBuf> {
        let (files, slots) = &mut *lock(&self.sources);
        let (old, listing) = (self.catalog(), Listing::of(&self.options.locations.tools));
        let (registry, registry_fault) = files.load(|registry| self.check_profiles(registry));
        let registry =
            if registry == *old.registry { old.registry.clone() } else { registry.into() };
        let is_built_in =
            |name: &str| old.built_ins.iter().any(|loaded| loaded.plugin.name() == name);
        let custom =
            slots.update(&listing, &registry, is_built_in, |revision| self.examine(revision));
        let is_same = Arc::ptr_eq(&registry, &old.registry)
            && (&registry_fault, &custom, &listing.links)
                == (&old.registry_fault, &old.custom, &old.plugin_links);
        if !is_same {
            if let Some(fault) =
                registry_fault.as_ref().filter(|_| registry_fault != old.registry_fault)
            {
                tracing::warn!("{fault} (the last good registry stays in force)");
            }
            self.catalog.send_replace(Arc::new(Catalog {
                registry,
                registry_fault,
                built_ins: old.built_ins.clone(),
                custom,
                plugin_links: listing.links,
                places: OnceLock::new(),
                offers: Mutex::default(),
            }));
            self.regrant();
        }
        // A call that is running would not otherwise meet a new ceiling of the workspace.
        if let Some(workspace) = self.workspace().filter(|_| !self.running.is_empty()) {
            drop(self.ceilings(workspace));
        }
        self.loads_custom.store(true, Ordering::Release);
        listing.folders
    }

    /// Whether every client's profile still resolves.
    fn check_profiles(&self, registry: &Registry) -> Result<(), String> {
        let resolve = |profile: &Option<String>| registry.profile(profile.as_deref()).map(drop);
        lock(&self.clients).values().try_for_each(resolve).map_err(|error| error.to_string())
    }

    /// Has a revision describe itself: at once if it has done so before, else in the background.
    fn examine(self: &Arc<Self>, revision: &Arc<Revision>) {
        if let Some(known) = self.runtime.known_description(&revision.plugin) {
            revision.examined.get_or_init(|| Loaded::described(revision.plugin.clone(), &known));
            return;
        }
        let (host, is_large, wanted) =
            (self.clone(), revision.is_large(), Arc::downgrade(revision));
        tokio::spawn(async move {
            let _turn = host.compilers[usize::from(is_large)].acquire().await;
            // A revision that was replaced while it waited is not compiled.
            let Some(revision) = wanted.upgrade() else { return };
            let described = host.runtime.describe(&revision.plugin).await.map_err(|error| error.0);
            let loaded =
                described.and_then(|found| Loaded::described(revision.plugin.clone(), &found));
            revision.examined.get_or_init(|| loaded);
            host.activity.send_replace(());
            host.reload().await;
        });
    }

    /// Ends the calls, shells and connections that were started under a grant that no longer holds.
    pub(crate) fn regrant(&self) {
        let (Some(workspace), catalog) = (self.workspace(), self.catalog()) else { return };
        let places = catalog.places(&self.options.locations, workspace);
        let (ceilings, clients) = (workspace.ceilings(), lock(&self.clients).clone());
        let current = |client: &ClientId, tool: &str| {
            let ceilings = ceilings.as_ref().ok()?;
            let offer = catalog.offer(clients.get(client)?.as_deref()).ok()?;
            let tool = offer.find(tool).filter(|tool| tool.denial(ceilings).is_none())?;
            Some(tool.rules(places, ceilings))
        };
        self.running.regrant(&catalog, &current);
        self.runtime.regrant(&current);
    }

    /// Stops every call and job, waits for them to clean up, and ends every host object.
    pub async fn shut_down(&self) {
        self.stopping.cancel();
        drop(tokio::time::timeout(SHUTDOWN_WAIT, self.calls.acquire_many(MAX_CALLS as u32)).await);
        drop(tokio::task::spawn_blocking(toolcell_fs::end_commits).await);
        self.runtime.shut_down().await;
    }
}
