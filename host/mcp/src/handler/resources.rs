//! The server's own resources, and the workspace's skills.

use rmcp::ErrorData;
use rmcp::model::{Resource, ResourceContents};

use crate::skills::{self, Skills};
use toolcell_core::{ClientSession, Whereabouts, instructions};

const INSTRUCTIONS: &str = "toolcell://instructions";
const CAPABILITIES: &str = "toolcell://capabilities";

/// Looks at the skills, off the threads that answer requests.
pub(super) async fn with_skills<T: Send + 'static>(
    session: &ClientSession,
    root: Whereabouts,
    look: impl FnOnce(&Skills) -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    let session = session.clone();
    let looked = tokio::task::spawn_blocking(move || look(&Skills::of(&session, root)?)).await;
    looked.unwrap_or_else(|_| Err("toolcell itself failed while reading the skills.".to_owned()))
}

pub(super) async fn list(session: &ClientSession, root: Whereabouts) -> Vec<Resource> {
    let own = [
        Resource::new(INSTRUCTIONS, "instructions")
            .with_description("How to use these tools")
            .with_mime_type("text/markdown"),
        Resource::new(CAPABILITIES, "capabilities")
            .with_description("Each tool's grant")
            .with_mime_type("application/json"),
    ];
    let skills: Result<Vec<_>, _> =
        with_skills(session, root, |skills| Ok(skills.resources().collect())).await;
    own.into_iter().chain(skills.unwrap_or_default()).collect()
}

pub(super) async fn read(
    session: &ClientSession,
    root: impl Future<Output = Whereabouts>,
    uri: &str,
) -> Result<ResourceContents, ErrorData> {
    let offer = || session.offer().map_err(|fault| ErrorData::internal_error(fault, None));
    let missing =
        |reason| ErrorData::resource_not_found(reason, Some(serde_json::json!({ "uri": uri })));
    match uri {
        INSTRUCTIONS => {
            Ok(ResourceContents::text(offer()?.instructions(), uri).with_mime_type("text/markdown"))
        }
        CAPABILITIES => {
            let capabilities = instructions::capabilities(&*offer()?, &session.host);
            Ok(ResourceContents::text(capabilities.to_string(), uri)
                .with_mime_type("application/json"))
        }
        _ if uri.starts_with(skills::SCHEME) => {
            let uri = uri.to_owned();
            with_skills(session, root.await, move |skills| skills.read(&uri)).await.map_err(missing)
        }
        _ => Err(missing("There is no such resource. resources/list gives them.".to_owned())),
    }
}
