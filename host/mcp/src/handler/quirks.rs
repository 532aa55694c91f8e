//! What is particular to some clients, by the name that each gives for itself.

use rmcp::RoleServer;
use rmcp::service::RequestContext;

const CLAUDE_CODE: &str = "claude-code";
/// The largest budget that leaves room for the host's notes. Claude Code cuts at 50,000 characters,
/// Gemini CLI at 40,000, and Codex at 40,000 bytes of JSON.
const OUTPUT_LIMITS: [(&str, usize); 3] =
    [(CLAUDE_CODE, 46_000), ("gemini-cli-mcp-client", 36_000), ("codex-mcp-client", 32_000)];

/// Whether the client's roots change without a notice, as Claude Code's do when it enters a worktree.
pub(super) fn moves_in_silence(context: &RequestContext<RoleServer>) -> bool {
    context.client_info().is_some_and(|client| client.name == CLAUDE_CODE)
}

/// The largest output budget that the client does not cut by itself.
pub(super) fn output_limit(context: &RequestContext<RoleServer>) -> usize {
    let client = context.client_info().map(|client| client.name).unwrap_or_default();
    OUTPUT_LIMITS.iter().find(|(name, _)| *name == client).map_or(usize::MAX, |(_, limit)| *limit)
}
