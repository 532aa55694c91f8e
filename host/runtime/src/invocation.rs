//! What a call is given, and what it gives back.

use std::sync::Arc;

use toolcell_fs::ChangeStore;
use toolcell_lease::ClientId;
use toolcell_policy::{FsRules, HistoryLimits, Limits};

use crate::monitor::Monitor;
use crate::types::Content;

/// Where a tool comes from. Grants, approvals and the audit trail go by this.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    /// The plugin's name among the built-ins, or in the custom-tool directory.
    pub name: String,
    /// The SHA-256 of this revision, in hex.
    pub digest: String,
    /// Whether someone other than toolcell's authors made it.
    pub is_custom: bool,
}

/// One call of a tool, with everything that policy has decided about it.
pub struct Invocation {
    /// The revision to run.
    pub origin: Arc<Origin>,
    /// The tool's name, as its plugin knows it.
    pub tool: String,
    /// A JSON object.
    pub arguments: String,
    /// Who is calling.
    pub client: ClientId,
    /// The same client and this call, as the author of changes.
    pub author: toolcell_fs::Authorship,
    /// The file rules, which also hold the whole grant.
    pub rules: Arc<FsRules>,
    /// The grant's limits, as lowered by the arguments.
    pub limits: Limits,
    /// The workspace's journal and history.
    pub store: Arc<ChangeStore>,
    /// How much undo history is kept; none if the caller has waived undo.
    pub history: Option<HistoryLimits>,
    /// Whether to show the changes in place of committing them.
    pub dry_run: bool,
    /// Whether the caller can come back to the call while it runs, as a job.
    pub can_come_back: bool,
    /// The label given to `--fallback-encoding`.
    pub fallback_encoding: Option<String>,
    /// Follows and stops the call.
    pub monitor: Arc<Monitor>,
}

/// How a call that succeeded ended.
#[derive(Debug)]
pub struct Outcome {
    /// The tool's answer.
    pub content: Content,
    /// The paths that the commit changed.
    pub changed: Vec<String>,
    /// In a dry run, what the commit would have done.
    pub diff: Option<String>,
}
