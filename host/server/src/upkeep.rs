//! What a server does between calls: follow changed files, compile ahead, and give memory back.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::{EventKind, RecursiveMode, Watcher};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::host::MAX_CALLS;
use crate::{Host, Locations, Session};

/// Lets a burst of events, such as those of one copy, end.
const SETTLE: Duration = Duration::from_millis(40);
/// Catches what no event reports: a directory that did not exist, a link's target, a network share.
const POLL: Duration = Duration::from_millis(750);
const PAUSE: Duration = Duration::from_secs(1);
const LONG_PAUSE: Duration = Duration::from_secs(20);

/// How long a server has had no call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    /// The next call may come at once.
    Short,
    /// The next call may take a few milliseconds longer.
    Long,
}

impl Session {
    /// Starts a server's background work. `release_memory` hands unused pages back to the system.
    pub fn start_upkeep(&self, release_memory: fn(Pause)) {
        tokio::spawn(follow_changes(self.host.clone()));
        tokio::spawn(use_pauses(self.clone(), release_memory));
    }
}

async fn follow_changes(host: Arc<Host>) {
    let changed = Arc::new(Notify::new());
    let signal = changed.clone();
    let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        // Reloading reads these files, which must not start another reload.
        if !event.is_ok_and(|event| matches!(event.kind, EventKind::Access(_))) {
            signal.notify_one();
        }
    });
    let mut watcher =
        watcher.inspect_err(|error| tracing::info!("polling for changes: {error}")).ok();
    let locations = &host.options.locations;
    let files = locations.ceilings.iter().chain([&locations.registry]).map(PathBuf::as_path);
    // Editors replace a file, so it is the directory that is watched.
    let parents: Vec<&Path> =
        files.chain([Locations::system_ceiling()]).filter_map(Path::parent).collect();
    let mut watched = BTreeSet::<PathBuf>::new();
    loop {
        let folders = host.reload().await;
        if let Some(watcher) = &mut watcher {
            watched.retain(|folder| folder.exists());
            for folder in folders.iter().map(PathBuf::as_path).chain(parents.iter().copied()) {
                if !watched.contains(folder)
                    && folder.exists()
                    && watcher.watch(folder, RecursiveMode::NonRecursive).is_ok()
                {
                    watched.insert(folder.to_owned());
                }
            }
        }
        if timeout(POLL, changed.notified()).await.is_ok() {
            sleep(SETTLE).await;
        }
    }
}

async fn use_pauses(session: Session, release_memory: fn(Pause)) {
    let host = &session.host;
    let mut activity = host.activity.subscribe();
    let listed = session.offer().map(|offer| offer.tools.clone()).unwrap_or_default();
    let listed = listed.into_iter().filter(|tool| tool.is_listed);
    let mut cold: Vec<_> = listed.map(|tool| tool.loaded.plugin.clone()).rev().collect();
    loop {
        activity.mark_unchanged();
        sleep(PAUSE).await;
        let is_quiet = |activity: &tokio::sync::watch::Receiver<()>| {
            activity.has_changed().is_ok_and(|has| !has)
        };
        if !is_quiet(&activity) {
            continue;
        }
        while is_quiet(&activity)
            && host.calls.available_permits() == MAX_CALLS
            && let Some(plugin) = cold.pop()
        {
            if !host.runtime.is_compiled(&plugin) {
                // A plugin that cannot be compiled says so when it is called.
                drop(host.runtime.warm(&plugin).await);
                plugin.unload();
            }
        }
        release_memory(Pause::Short);
        while timeout(LONG_PAUSE, activity.changed()).await.is_err() {
            host.catalog().plugins().for_each(|loaded| loaded.plugin.unload());
            host.runtime.outputs.expire();
            host.jobs.expire();
            release_memory(Pause::Long);
        }
    }
}
