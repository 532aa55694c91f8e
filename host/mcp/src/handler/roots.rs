//! Learning from a client where it works.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rmcp::model::{ClientJsonRpcMessage, ClientNotification, InputRequest, InputRequiredResult};
use rmcp::service::RequestContext;
use rmcp::{RoleServer, ServiceError};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use url::Url;

use super::{is_stateless, quirks};

/// How long a client has to name its roots.
const WAIT: Duration = Duration::from_secs(20);
/// The question's key in `inputRequests` and `inputResponses`.
pub(super) const KEY: &str = "roots";

/// The roots of the client at the other end of standard input.
#[derive(Default)]
pub(crate) struct Roots {
    /// It is held while asking, so that no call passes one that has seen a change.
    known: Mutex<Option<Vec<PathBuf>>>,
    has_changed: AtomicBool,
}

/// Why the roots are not known.
pub(super) enum Unknown {
    /// A stateless client must be asked through the request's result.
    ToBeAsked,
    Unanswered(String),
}

impl Roots {
    /// Must see each message in order. rmcp's handlers run side by side, so there a call could
    /// overtake the notice of a change.
    pub fn note(&self, message: &ClientJsonRpcMessage) {
        if let ClientJsonRpcMessage::Notification(notice) = message
            && matches!(notice.notification, ClientNotification::RootsListChangedNotification(_))
        {
            self.has_changed.store(true, Ordering::SeqCst);
        }
    }

    /// The roots as they are now. `is_named` is whether the workspace does not depend on them.
    /// `response` is a stateless client's answer, and `is_repeat` whether its request brings any.
    #[allow(deprecated, reason = "clients still name their project through roots")]
    pub(super) async fn get(
        &self,
        context: &RequestContext<RoleServer>,
        is_named: bool,
        response: Option<&Value>,
        is_repeat: bool,
    ) -> Result<Vec<PathBuf>, Unknown> {
        let moves = || quirks::moves_in_silence(context);
        if context.client_capabilities().is_none_or(|it| it.roots.is_none()) || is_named && !moves()
        {
            return Ok(Vec::new());
        }
        let mut known = self.known.lock().await;
        if is_stateless(context) {
            // This era has no notice of a change, so every call asks.
            return match response {
                Some(response) => Ok(known.insert(paths(response)?).clone()),
                None => known.clone().filter(|_| is_repeat).ok_or(Unknown::ToBeAsked),
            };
        }
        if self.has_changed.swap(false, Ordering::SeqCst) || moves() {
            *known = None;
        }
        if let Some(known) = &*known {
            return Ok(known.clone());
        }
        let roots = match tokio::time::timeout(WAIT, context.peer.list_roots()).await {
            Ok(Ok(result)) => paths(&json!(result))?,
            // Some clients declare roots and have none.
            Ok(Err(ServiceError::McpError(error)))
                if error.code == rmcp::model::ErrorCode::METHOD_NOT_FOUND =>
            {
                Vec::new()
            }
            Ok(Err(error)) => return Err(Unknown::Unanswered(error.to_string())),
            Err(_) => return Err(Unknown::Unanswered(format!("no answer in {WAIT:?}"))),
        };
        Ok(known.insert(roots).clone())
    }
}

/// The result with which a stateless client is asked for its roots.
pub(super) fn question() -> InputRequiredResult {
    let request = serde_json::from_value(json!({ "method": "roots/list", "params": {} }));
    let request = InputRequest::ListRoots(request.expect("this is a request for roots"));
    InputRequiredResult::new(Some(BTreeMap::from([(KEY.to_owned(), request)])), None)
}

fn paths(result: &Value) -> Result<Vec<PathBuf>, Unknown> {
    let roots = result["roots"].as_array();
    let roots = roots.ok_or_else(|| Unknown::Unanswered("its answer has no `roots`".to_owned()))?;
    Ok(roots.iter().filter_map(|root| root["uri"].as_str()).map(path).collect())
}

/// The folder that a root names. What is no folder of this machine stays as it is written.
fn path(root: &str) -> PathBuf {
    // VS Code names the folders of WSL, a container or an SSH host so, and runs the server there.
    let remote = root.strip_prefix("vscode-remote://").and_then(|it| it.split_once('/'));
    let uri = remote.map_or_else(|| root.to_owned(), |(_, rest)| format!("file:///{rest}"));
    let decoded = Url::parse(&uri).ok().filter(|url| url.scheme() == "file");
    let decoded = decoded.and_then(|url| url.to_file_path().ok());
    // Some clients put `file://` before a path, and escape nothing in it.
    let plain = uri.strip_prefix("file://").map(PathBuf::from).filter(|it| it.is_absolute());
    let is_whole = |decoded: &PathBuf| decoded.is_dir() && !uri.contains(['#', '?']);
    let plain = plain.filter(|plain| plain.is_dir() && !decoded.as_ref().is_some_and(is_whole));
    plain.or(decoded).unwrap_or_else(|| root.into())
}
