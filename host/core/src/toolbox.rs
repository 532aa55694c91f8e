//! `toolbox`, the gateway to every tool, to cut output and to jobs. It is the only native tool.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use toolcell_lease::Lease;
use toolcell_policy::{MAX_OUTPUT_CHARS, did_you_mean};
use toolcell_runtime::StopReason;

use crate::jobs::Job;
use crate::reply::{Budget, Outcome};
use crate::{Caller, ClientSession, Listing, Offer, Reply, ToolSpec, Verdict, manual};

pub(crate) const NAME: &str = "toolbox";
const DEFAULT_OUTPUT_CHARS: usize = 32_000;
const DEFAULT_WAIT_SEC: u64 = 30;
/// Clients give up after 60 s.
const MAX_WAIT_SEC: u64 = 50;

static SPEC: LazyLock<Arc<ToolSpec>> = LazyLock::new(|| {
    let text = json!({ "type": "string" });
    let count = json!({ "type": "integer", "minimum": 0 });
    let manifest = json!({
        "name": NAME,
        "description": "Reach more tools than are listed: list them, describe one, call it. \
            Also pages through a cut result (output) and collects long calls (jobs, wait, cancel).",
        "input_schema": { "properties": {
            "operation": { "enum": ["list", "describe", "call", "output", "jobs", "wait", "cancel", "help"] },
            "tool": text,
            "arguments": { "type": "object", "description": "For call." },
            "compact": { "type": "boolean", "description": "Describe in one line." },
            "tool_operation": { "type": "string", "description": "Describe only this operation." },
            "schema_handle": { "type": "string", "description": "From an earlier describe." },
            "output_id": text,
            "output_offset": count,
            "job_id": text,
            "wait_sec": count,
            "topic": { "type": "string", "description": "For help." },
        }},
    });
    ToolSpec::parse(manifest).expect("toolbox's own manifest is valid").into()
});

#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "snake_case")]
enum Operation {
    List,
    Describe,
    Call,
    Output,
    Jobs,
    Wait,
    Cancel,
    Help,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Arguments {
    operation: Option<Operation>,
    tool: Option<String>,
    arguments: Map<String, Value>,
    compact: bool,
    tool_operation: Option<String>,
    schema_handle: Option<String>,
    output_id: Option<String>,
    output_offset: u64,
    job_id: Option<String>,
    wait_sec: Option<u64>,
    topic: Option<String>,
    max_output_chars: Option<usize>,
}

impl Offer {
    /// What a tool takes, `toolbox` too.
    pub fn spec(&self, name: &str) -> Option<Arc<ToolSpec>> {
        if name == NAME {
            Some(SPEC.clone())
        } else {
            self.find(name).map(|tool| tool.spec.clone())
        }
    }
}

/// It can call any tool of the profile, so its hints are the worst of theirs.
pub(crate) fn listing(offer: &Offer) -> Listing {
    let mut arguments = SPEC.accepted.clone();
    arguments
        .properties
        .retain(|(name, _)| SPEC.declared.get(name).is_some() || name == "max_output_chars");
    Listing {
        name: NAME.to_owned(),
        description: SPEC.description.clone(),
        arguments,
        only_reads: offer.tools.iter().all(|tool| tool.grant.only_reads()),
        is_open_world: offer.tools.iter().any(|tool| tool.grant.is_open_world()),
    }
}

pub(crate) async fn call(
    session: &ClientSession,
    given: Map<String, Value>,
    caller: &impl Caller,
) -> Outcome {
    session.host.enforce_ceilings();
    let given = SPEC.coerce(given).map_err(|fault| Reply::bad_arguments(NAME, &fault))?;
    let for_host = given.iter().filter(|(name, _)| SPEC.declared.get(name).is_none());
    let for_host: Vec<_> = for_host.map(|(name, value)| (name.clone(), value.clone())).collect();
    let mut args: Arguments = serde_json::from_value(given.into())
        .map_err(|error| Reply::bad_arguments(NAME, &error.to_string()))?;
    let chars = args.max_output_chars.unwrap_or(DEFAULT_OUTPUT_CHARS).min(MAX_OUTPUT_CHARS);
    let budget = Budget { chars, can_come_back: caller.can_come_back() };
    let operation = match args.operation {
        None if args.tool.is_some()
            || args.output_id.is_some()
            || args.job_id.is_some()
            || args.topic.is_some() =>
        {
            return Err(Reply::bad_arguments(NAME, "`operation` is required."));
        }
        operation => operation.unwrap_or(Operation::List),
    };
    let text = match operation {
        Operation::List => list(session, !caller.can_come_back()).await?,
        Operation::Describe => describe(session, &args, !caller.can_come_back()).await?,
        Operation::Jobs => jobs(session),
        Operation::Help => {
            let (offer, topic) = (
                session.offer().map_err(Reply::error)?,
                args.topic.as_ref().or(args.tool.as_ref()),
            );
            manual::help(session.host.options.manual, &offer, topic.map(String::as_str))
                .map_err(Reply::invalid)?
        }
        Operation::Output => return output(session, &args, budget),
        Operation::Call => {
            let mut arguments = std::mem::take(&mut args.arguments);
            // A `dry_run` beside `arguments` is meant for the tool, and must not be lost.
            for (name, value) in for_host {
                if arguments
                    .insert(name.clone(), value.clone())
                    .is_some_and(|inner| !inner.is_null() && inner != value)
                {
                    return Err(Reply::bad_arguments(NAME, &format!("`{name}` is given twice.")));
                }
            }
            return match needed(&args.tool, "tool")? {
                NAME => Err(Reply::bad_arguments(NAME, "it cannot call itself.")),
                tool => session.dispatch(tool, arguments, caller).await,
            };
        }
        Operation::Wait => {
            let job = find_job(session, &args)?;
            let patience =
                Duration::from_secs(args.wait_sec.unwrap_or(DEFAULT_WAIT_SEC).min(MAX_WAIT_SEC));
            return Ok(job.follow(patience, caller).await?.unwrap_or_else(|| job.so_far(session)));
        }
        Operation::Cancel => {
            let job = find_job(session, &args)?;
            job.monitor.stop(StopReason::Cancelled);
            return Ok(match job.follow(Duration::from_secs(MAX_WAIT_SEC), caller).await? {
                Some(reply) if reply.verdict == Verdict::Cancelled => {
                    Reply { verdict: Verdict::Ok, ..reply }
                }
                Some(reply) => {
                    Reply { text: format!("It had ended already:\n{}", reply.text), ..reply }
                }
                None => job.so_far(session),
            });
        }
    };
    Ok(Reply::text(text).cut(session, None, budget))
}

fn needed<'a>(value: &'a Option<String>, name: &str) -> Result<&'a str, Box<Reply>> {
    value
        .as_deref()
        .ok_or_else(|| Reply::bad_arguments(NAME, &format!("this operation needs `{name}`.")))
}

async fn list(session: &ClientSession, is_patient: bool) -> Result<String, Box<Reply>> {
    let catalog = session.host.load_custom(|_| !is_patient).await;
    let offer = catalog.offer(session.profile()).map_err(Reply::error)?;
    let tools =
        offer.tools.iter().map(|tool| format!("{}: {}", tool.spec.name, tool.spec.summary()));
    let troubles = catalog.troubles(&offer).into_iter().map(|trouble| format!("[{trouble}]"));
    let lines: Vec<String> = tools.chain(troubles).collect();
    Ok(if lines.is_empty() { "This profile has no tools.".to_owned() } else { lines.join("\n") })
}

async fn describe(
    session: &ClientSession,
    args: &Arguments,
    is_patient: bool,
) -> Result<String, Box<Reply>> {
    let name = needed(&args.tool, "tool")?;
    let (catalog, offer) = session.catalog_for(name, is_patient).await.map_err(Reply::error)?;
    let found = offer.listing(name).zip(offer.spec(name));
    let (Listing { description, mut arguments, .. }, spec) =
        found.ok_or_else(|| Reply::invalid(catalog.absence(&offer, name)))?;
    if let Some(operation) = &args.tool_operation {
        narrow(&spec, &mut arguments, operation)
            .map_err(|fault| Reply::bad_arguments(NAME, &fault))?;
    }
    let text = match args.compact {
        true => format!("{name}({}) {}", arguments.sketch(), spec.summary()),
        false => format!("{name}: {description}\n{}", arguments.to_json()),
    };
    let handle = hex::encode(&Sha256::digest(&text)[..6]);
    Ok(match args.schema_handle.as_ref() == Some(&handle) {
        true => format!("The schema of {name} is unchanged (schema_handle {handle})."),
        false => format!("{text}\nschema_handle: {handle}"),
    })
}

/// Keeps the arguments that one value of `operation` uses.
fn narrow(spec: &ToolSpec, arguments: &mut crate::Object, operation: &str) -> Result<(), String> {
    let selector = arguments.properties.iter_mut().find(|(name, _)| name == "operation");
    let Some(crate::Kind::String(known)) = selector.map(|(_, schema)| &mut schema.kind) else {
        return Err(format!("`{}` has no operations; leave out `tool_operation`.", spec.name));
    };
    if !known.iter().any(|name| name == operation) {
        let hint = did_you_mean(operation, known.iter().map(String::as_str));
        let (tool, known) = (&spec.name, known.join(", "));
        return Err(format!("`{tool}` has no operation `{operation}`.{hint} It has {known}."));
    }
    *known = vec![operation.to_owned()];
    if let Some(used) = spec.operations.get(operation) {
        arguments.properties.retain(|(name, _)| {
            name == "operation"
                || used.contains(name)
                || spec.declared.requires(name)
                || spec.declared.get(name).is_none()
        });
    }
    Ok(())
}

fn output(session: &ClientSession, args: &Arguments, budget: Budget) -> Outcome {
    let (id, offset) = (needed(&args.output_id, "output_id")?, args.output_offset);
    let page = session.host.runtime.outputs().page(&session.client, id, offset, budget.room());
    let page =
        page.map_err(|error| Reply::error(format!("cannot read the saved output: {error}")))?;
    let page = page.ok_or_else(|| {
        Reply::error("There is no such output_id. Output is kept for 30 minutes, or until its grant narrows.")
    })?;
    let (end, total) = (offset.saturating_add(page.text.chars().count() as u64), page.total_chars);
    if offset > total {
        return Err(Reply::bad_arguments(
            NAME,
            &format!("`output_offset` is past the end, which is {total}."),
        ));
    }
    let next =
        if end < total { format!("Next: output_offset={end}") } else { "That is all.".to_owned() };
    Ok(Reply::text(format!("{}\n[Characters {offset} to {end} of {total}. {next}]", page.text)))
}

fn jobs(session: &ClientSession) -> String {
    let line = |job: &Arc<Lease<Job>>| match job.finished() {
        None => {
            format!("{} {}: running for {} s", job.id, job.tool, job.started.elapsed().as_secs())
        }
        Some((time, verdict)) => {
            format!(
                "{} {}: ended after {} s ({verdict})",
                job.id,
                job.tool,
                (time - job.started).as_secs()
            )
        }
    };
    let lines: Vec<String> = session.host.jobs.of(&session.owner()).iter().map(line).collect();
    if lines.is_empty() { "There are no jobs.".to_owned() } else { lines.join("\n") }
}

fn find_job(session: &ClientSession, args: &Arguments) -> Result<Arc<Lease<Job>>, Box<Reply>> {
    let id = needed(&args.job_id, "job_id")?;
    let found = session.host.jobs.find(&session.owner(), |job| job.id == id);
    found.ok_or_else(|| Reply::error("There is no such job_id. A finished job is kept for 30 minutes, or until its grant narrows; operation=jobs lists them."))
}
