//! A session as an MCP server, in the handshake era and in the stateless one.

mod elicitation;
mod quirks;
mod resources;
mod roots;

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use base64::Engine;
use elicitation::Elicitation;
use futures::FutureExt;
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock,
    GetSkillRequestParams, GetSkillResult, Implementation, ListResourcesResult, ListSkillsResult,
    ListToolsResult, PaginatedRequestParams, ProgressNotificationParam,
    ReadResourceDirectoryRequestParams, ReadResourceRequestParams, ReadResourceResponse,
    ReadResourceResult, ServerCapabilities, ServerConfig, SubscriptionFilter, Tool,
    ToolAnnotations,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
pub(crate) use roots::Roots;
use roots::Unknown;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use toolcell_runtime::Progress;

use toolcell_core::{
    Answer, Caller, Catalog, ClientSession, DIRECTORY_ARGUMENT, Listing, PluginState, Question,
    Reply, Verdict, Whereabouts,
};

/// Some clients list tools only once, so a small plugin that is being compiled is waited for.
const LISTING_WAIT: Duration = Duration::from_secs(2);
const LIST_TTL_MS: u64 = 10_000;

/// Answers one connection's requests.
pub(crate) struct Handler {
    pub session: ClientSession,
    /// None if the client has no say in the workspace.
    pub roots: Option<std::sync::Arc<Roots>>,
    /// Cancelled when the connection ends.
    pub closed: CancellationToken,
    /// Cancelled when the client loses its right to call.
    pub revoked: CancellationToken,
}

/// Over HTTP, a handler's end is all that tells of its session's.
impl Drop for Handler {
    fn drop(&mut self) {
        self.closed.cancel();
    }
}

impl Handler {
    /// Where the client works, as far as it can be asked during a request that is no call.
    async fn root(&self, context: &RequestContext<RoleServer>) -> Whereabouts {
        let Some(roots) = &self.roots else { return Whereabouts::default() };
        let is_named = self.session.host.options.workspace.is_some();
        let roots = roots.get(context, is_named, None, true).await;
        Whereabouts { roots: roots.unwrap_or_default(), directory: None }
    }
}

/// Whether a request is of the era in which a server sends no requests of its own.
fn is_stateless(context: &RequestContext<RoleServer>) -> bool {
    context.protocol_version().is_some_and(|version| !version.has_initialize())
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_tools()
            .enable_tool_list_changed()
            .enable_resources()
            .enable_skills_with_directory_read()
            .build();
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("toolcell", env!("CARGO_PKG_VERSION")))
            .with_instructions(
                self.session.offer().map(|offer| offer.instructions()).unwrap_or_default(),
            )
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let has_small_ones = |catalog: &Catalog| {
            catalog.custom.iter().all(|status| {
                status.serving.is_some() || status.state != PluginState::Loading { is_large: false }
            })
        };
        drop(
            tokio::time::timeout(LISTING_WAIT, self.session.host.load_custom(has_small_ones)).await,
        );
        let offer = self.session.offer().map_err(|fault| ErrorData::internal_error(fault, None))?;
        let is_structured = self.session.host.options.structured;
        let tools = offer.listed().into_iter().map(|listing| tool(listing, is_structured));
        let mut list = ListToolsResult::with_all_items(tools.collect());
        (list.ttl_ms, list.cache_scope) = (Some(LIST_TTL_MS), Some(CacheScope::Private));
        Ok(list)
    }

    async fn call_tool(
        &self,
        mut request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        self.session.introduce(|| Some(context.client_info()?.name));
        let elicitation = Elicitation::of(&mut request);
        let roots = request.input_responses.and_then(|mut responses| responses.remove(roots::KEY));
        let mut arguments = request.arguments.unwrap_or_default();
        let directory = arguments.shift_remove(DIRECTORY_ARGUMENT);
        let directory = directory.as_ref().and_then(Value::as_str).map(PathBuf::from);
        let reported = AtomicU64::new(0);
        let caller = Request { handler: self, context, elicitation, roots, directory, reported };
        let call = self.session.call(&request.name, arguments, &caller);
        // rmcp would leave the request unanswered.
        let reply = AssertUnwindSafe(call).catch_unwind().await;
        let reply =
            reply.unwrap_or_else(|_| *Reply::error("toolcell itself failed during this call."));
        if self.revoked.is_cancelled() {
            // The call may have become a job just after the client's others were ended.
            self.session.close();
        }
        match caller.elicitation.instead.into_inner() {
            Some(instead) => instead.map(Into::into),
            None => Ok(result(reply, self.session.host.options.structured).into()),
        }
    }

    async fn list_resources(
        &self,
        _page: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        Ok(ListResourcesResult::with_all_items(
            resources::list(&self.session, self.root(&context).await).await,
        ))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let contents = resources::read(&self.session, self.root(&context), &request.uri).await?;
        Ok(ReadResourceResult::new(vec![contents]).into())
    }

    async fn list_skills(
        &self,
        _page: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListSkillsResult, ErrorData> {
        let skills = resources::with_skills(&self.session, self.root(&context).await, |skills| {
            Ok(skills.list().0)
        });
        Ok(ListSkillsResult::with_all_items(skills.await.unwrap_or_default()))
    }

    async fn get_skill(
        &self,
        request: GetSkillRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<GetSkillResult, ErrorData> {
        let skill =
            resources::with_skills(&self.session, self.root(&context).await, move |skills| {
                skills.get(&request.uri)
            });
        skill
            .await
            .map(GetSkillResult::new)
            .map_err(|reason| ErrorData::invalid_params(reason, None))
    }

    async fn read_resource_directory(
        &self,
        request: ReadResourceDirectoryRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let entries =
            resources::with_skills(&self.session, self.root(&context).await, move |skills| {
                skills.read_directory(&request.uri)
            });
        entries
            .await
            .map(ListResourcesResult::with_all_items)
            .map_err(|reason| ErrorData::invalid_params(reason, None))
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let mut changes = ListChanges::new(&self.session).await;
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(async move {
            while changes.next().await && context.peer.notify_tool_list_changed().await.is_ok() {}
        }));
    }

    fn accepted_subscription_filter(
        &self,
        _requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        let mut filter = SubscriptionFilter::new();
        filter.tools_list_changed = Some(true);
        Some(filter)
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut changes = ListChanges::new(&self.session).await;
        let notify = async {
            while changes.next().await {
                // It fails only if the client did not ask for this notification, or has gone.
                drop(context.sink().notify_tool_list_changed().await);
            }
        };
        tokio::select! {
            () = notify => {}
            () = context.cancelled() => {}
            () = self.closed.cancelled() => {}
        }
        Ok(())
    }
}

/// Follows what `tools/list` would answer, and the revisions behind it.
struct ListChanges {
    session: ClientSession,
    catalogs: tokio::sync::watch::Receiver<std::sync::Arc<Catalog>>,
    last: Option<(Vec<Listing>, Vec<String>)>,
}

impl ListChanges {
    async fn new(session: &ClientSession) -> Self {
        session.host.load_custom(|_| true).await;
        let catalogs = session.host.catalogs();
        Self { session: session.clone(), catalogs, last: Self::current(session) }
    }

    fn current(session: &ClientSession) -> Option<(Vec<Listing>, Vec<String>)> {
        let offer = session.offer().ok()?;
        let digests = offer.tools.iter().map(|tool| tool.loaded.provider.digest().to_owned());
        Some((offer.listed(), digests.collect()))
    }

    /// Waits for a change, and says whether there was one.
    async fn next(&mut self) -> bool {
        while self.catalogs.changed().await.is_ok() {
            let current = Self::current(&self.session);
            if current != self.last {
                self.last = current;
                return true;
            }
        }
        false
    }
}

fn tool(listing: Listing, is_structured: bool) -> Tool {
    let Listing { name, description, arguments, only_reads, is_open_world } = listing;
    let schema = arguments.to_json().as_object_mut().map(std::mem::take).unwrap_or_default();
    let hints = ToolAnnotations::new()
        .read_only(only_reads)
        .destructive(!only_reads)
        .open_world(is_open_world);
    let mut tool = Tool::new(name, description, schema).with_annotations(hints);
    if is_structured {
        let schema = json!({
            "type": "object",
            "properties": { "text": { "type": "string" }, "exit_code": { "type": "integer" } },
            "required": ["text"],
        });
        tool.output_schema = schema.as_object().cloned().map(Into::into);
    }
    tool
}

fn result(reply: Reply, is_structured: bool) -> CallToolResult {
    let is_error = reply.is_error();
    let structured = (is_structured && !is_error).then(|| reply.structured());
    let images = reply.images.into_iter().map(|image| {
        ContentBlock::image(
            base64::engine::general_purpose::STANDARD.encode(image.data),
            image.mime_type,
        )
    });
    let content = [ContentBlock::text(reply.text)].into_iter().chain(images).collect();
    let mut result =
        if is_error { CallToolResult::error(content) } else { CallToolResult::success(content) };
    result.structured_content = structured;
    result
}

/// One `tools/call`.
struct Request<'a> {
    handler: &'a Handler,
    context: RequestContext<RoleServer>,
    elicitation: Elicitation,
    /// A stateless client's answer to the question for its roots.
    roots: Option<Value>,
    /// The agent's current directory, which a hook has added to the arguments.
    directory: Option<PathBuf>,
    /// One more than the last progress sent. The protocol has it rise with every notification.
    reported: AtomicU64,
}

impl Caller for Request<'_> {
    fn can_come_back(&self) -> bool {
        true
    }

    async fn whereabouts(&self) -> Result<Whereabouts, Box<Reply>> {
        let Some(roots) = &self.handler.roots else { return Ok(Whereabouts::default()) };
        let is_named = self.handler.session.host.options.workspace.is_some();
        let roots = roots.get(&self.context, is_named, self.roots.as_ref(), self.brings_answer());
        let directory = self.directory.clone().filter(|directory| directory.is_absolute());
        match roots.await {
            Ok(roots) => Ok(Whereabouts { roots, directory }),
            Err(Unknown::ToBeAsked) => {
                self.elicitation.instead.get_or_init(|| Ok(roots::question()));
                Err(Reply::failure(Verdict::Asked, "The call waits for the client's roots."))
            }
            Err(Unknown::Unanswered(cause)) => Err(Reply::error(format!(
                "Nothing ran, because the client has not said where its project is (roots/list: \
                 {cause}). Call again, or add `--workspace DIR` to toolcell's arguments in the \
                 client's MCP settings."
            ))),
        }
    }

    fn output_limit(&self) -> usize {
        quirks::output_limit(&self.context)
    }

    async fn ask(&self, question: &Question) -> Answer {
        self.elicitation.ask(&self.handler.session, &self.context, question).await
    }

    fn brings_answer(&self) -> bool {
        self.elicitation.brings_answer
    }

    async fn progress(&self, progress: Progress) {
        let Some(token) = self.context.meta.get_progress_token() else { return };
        let done = progress.done.max(self.reported.load(Ordering::Relaxed));
        self.reported.store(done.saturating_add(1), Ordering::Relaxed);
        let mut notification = ProgressNotificationParam::new(token, done as f64);
        notification.total = progress.total.map(|total| total.max(done) as f64);
        notification.message = Some(progress.message).filter(|message| !message.is_empty());
        // Progress is a courtesy: the call goes on if it cannot be sent.
        drop(self.context.peer.notify_progress(notification).await);
    }

    async fn cancelled(&self) {
        tokio::select! {
            () = self.context.ct.cancelled() => {}
            () = self.handler.revoked.cancelled() => {}
        }
    }
}
