//! Who makes changes, and whose changes an undo takes by default.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use serde::{Deserialize, Serialize};

use crate::transaction::Views;
use crate::{ChangeStore, Error, Result, append_private, disk, lock};

const MAX_NAME_CHARS: usize = 32;
const UNNAMED: &str = "stdio";

/// How a client reaches toolcell.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ClientKind {
    /// A person or a script, for one call.
    CommandLine,
    /// The one client of a server on standard input.
    Stdio,
    /// Whoever holds the HTTP token of this name.
    Token(String),
}

/// One client, for as long as its session lasts.
#[derive(Debug)]
pub struct Client {
    kind: ClientKind,
    /// Whether it was given a session id, and so shares its changes with all who were given the same.
    shares_history: bool,
    instance: String,
    started_ms: u64,
    /// What a client on standard input calls itself.
    product: OnceLock<String>,
    /// Locked from its first change on, so that other servers can tell that it still runs.
    presence: Mutex<Option<File>>,
    pub(crate) views: Mutex<Views>,
}

/// Who makes a transaction's changes.
#[derive(Debug, Clone)]
pub struct Authorship {
    /// The client.
    pub client: Arc<Client>,
    /// The id of the call, which its audit record has too.
    pub call: String,
}

/// A client, as a record names it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Author {
    pub name: String,
    /// The name of its file in the directory of clients.
    pub instance: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_token: bool,
}

impl Client {
    /// A client that starts now.
    pub fn new(kind: ClientKind, shares_history: bool) -> Self {
        Self {
            kind,
            shares_history,
            instance: format!("{:016x}", fastrand::u64(..)),
            started_ms: disk::now_ms(),
            product: OnceLock::new(),
            presence: Mutex::default(),
            views: Mutex::default(),
        }
    }

    /// Takes the name that the client gives for itself. The first one stands.
    pub fn introduce(&self, product: impl FnOnce() -> Option<String>) {
        let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
        let name = || product().map(|name| name.chars().take(MAX_NAME_CHARS).map(plain).collect());
        self.product.get_or_init(|| name().unwrap_or_else(|| UNNAMED.to_owned()));
    }

    /// The name under which the history lists its changes.
    pub fn name(&self) -> String {
        match &self.kind {
            ClientKind::CommandLine => "cli".to_owned(),
            ClientKind::Token(name) => format!("token:{name}"),
            ClientKind::Stdio => {
                let product = self.product.get_or_init(|| UNNAMED.to_owned());
                format!("{product}-{}", &self.instance[..6])
            }
        }
    }

    /// The client as the author of a record. The caller holds the commit lock, so no pruning can come
    /// between making its file and locking it.
    pub(crate) fn sign(&self, store: &ChangeStore) -> Result<Author> {
        let mut presence = lock(&self.presence);
        if presence.is_none() && self.kind != ClientKind::CommandLine {
            let path = store.clients_directory().join(&self.instance);
            let file = append_private(&path).and_then(|file| file.lock().map(|()| file));
            *presence = Some(file.map_err(|error| Error::io(path.display(), error))?);
        }
        Ok(self.author())
    }

    pub(crate) fn author(&self) -> Author {
        let is_token = matches!(self.kind, ClientKind::Token(_));
        Author { name: self.name(), instance: self.instance.clone(), is_token }
    }

    /// Whether a record of this author and time is this client's to undo without naming the author.
    ///
    /// A server cannot know which earlier one it has replaced, so it inherits from every client that
    /// had made the change before it started and has ended since. A token is the same across restarts.
    pub(crate) fn owns(
        &self,
        author: Option<&Author>,
        time_ms: u64,
        is_running: impl FnOnce(&Author) -> bool,
    ) -> bool {
        match (&self.kind, author) {
            _ if self.shares_history => true,
            (ClientKind::CommandLine, _) | (_, None) => true,
            (ClientKind::Token(_), Some(author)) if author.is_token => author.name == self.name(),
            (_, Some(author)) => {
                author.instance == self.instance
                    || time_ms <= self.started_ms && !is_running(author)
            }
        }
    }
}

/// Whether a running client holds this file.
pub(crate) fn is_held(path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
