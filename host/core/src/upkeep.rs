//! What a server does between calls: follow changed files, compile ahead, and give memory back.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use crate::host::MAX_CALLS;
use crate::{ClientSession, FileWatch, Host};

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

impl ClientSession {
    /// Starts a server's background work. `release_memory` hands unused pages back to the system.
    pub fn start_upkeep(&self, release_memory: fn(Pause)) {
        tokio::spawn(follow_changes(self.host.clone()));
        tokio::spawn(use_pauses(self.clone(), release_memory));
    }
}

async fn follow_changes(host: Arc<Host>) {
    let (mut watch, mut paths) = (FileWatch::default(), Vec::new());
    loop {
        watch.follow(&paths);
        let found = host.reload().await;
        if found.paths == paths {
            tokio::select! {
                () = watch.changed(found.is_waiting) => {}
                () = host.reloader.client_gone.notified() => {}
            }
        }
        paths = found.paths;
    }
}

async fn use_pauses(session: ClientSession, release_memory: fn(Pause)) {
    let host = &session.host;
    let mut activity = host.activity.subscribe();
    let listed = session.offer().map(|offer| offer.tools.clone()).unwrap_or_default();
    let mut cold: Vec<_> = listed.into_iter().filter(|tool| tool.is_listed).rev().collect();
    loop {
        activity.mark_unchanged();
        sleep(PAUSE).await;
        host.leases.expire();
        // Each call looks at the workspace's ceiling as it starts, and a long one must meet a new one too.
        if !host.running.is_empty() {
            host.enforce_ceilings();
            continue;
        }
        let is_quiet = |activity: &tokio::sync::watch::Receiver<()>| {
            activity.has_changed().is_ok_and(|has| !has)
        };
        if !is_quiet(&activity) {
            continue;
        }
        while is_quiet(&activity)
            && host.calls.available_permits() == MAX_CALLS
            && let Some(tool) = cold.pop()
        {
            // A plugin that cannot be compiled says so when it is called.
            drop(tool.loaded.provider.prepare().await);
        }
        release_memory(Pause::Short);
        while timeout(LONG_PAUSE, activity.changed()).await.is_err() {
            host.catalog().plugins().for_each(|loaded| loaded.provider.rest());
            host.enforce_ceilings();
            host.leases.expire();
            release_memory(Pause::Long);
        }
    }
}
