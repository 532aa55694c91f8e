//! The operations of `toolbox` on jobs.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};
use toolcell_lease::Lease;
use toolcell_runtime::StopReason;

use super::{Arguments, NAME, needed, pattern};
use crate::jobs::{Followed, Job};
use crate::reply::Outcome;
use crate::{Caller, ClientSession, Reply, Verdict};

const DEFAULT_WAIT_SEC: u64 = 30;
/// Clients give up after 60 s.
const MAX_WAIT_SEC: u64 = 50;
/// How long `send` waits for a response, unless it is told what to wait for.
const RESPONSE_TIME: Duration = Duration::from_secs(1);
/// How long a job that has just begun may take to start its program.
const START_TIME: Duration = Duration::from_secs(30);

pub(super) fn list(session: &ClientSession) -> String {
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

fn find(session: &ClientSession, args: &Arguments) -> Result<Arc<Lease<Job>>, Box<Reply>> {
    let id = needed(&args.job_id, "job_id")?;
    let found = session.host.jobs.find(&session.owner(), |job| job.id == id);
    found.ok_or_else(|| Reply::error("There is no such job_id. A finished job is kept for 30 minutes, or until its grant narrows; operation=jobs lists them."))
}

pub(super) async fn wait(
    session: &ClientSession,
    args: &Arguments,
    caller: &impl Caller,
) -> Outcome {
    let job = find(session, args)?;
    follow(session, &job, args, Duration::from_secs(DEFAULT_WAIT_SEC), caller).await
}

/// Follows a job until it ends, its output matches `until`, or the time is up.
async fn follow(
    session: &ClientSession,
    job: &Job,
    args: &Arguments,
    usual_patience: Duration,
    caller: &impl Caller,
) -> Outcome {
    let until = pattern(&args.until, "until")?;
    let patience = match (args.wait_sec, &until) {
        (Some(seconds), _) => Duration::from_secs(seconds.min(MAX_WAIT_SEC)),
        (None, Some(_)) => Duration::from_secs(DEFAULT_WAIT_SEC),
        (None, None) => usual_patience,
    };
    let mut has_matched = false;
    let enough = async {
        let Some(until) = &until else { return sleep(patience).await };
        let matched = job.monitor.output_passes(|output| until.is_match(output));
        has_matched = timeout(patience, matched).await.is_ok();
    };
    let followed = job.follow(enough, caller).await?;
    let is_running = matches!(followed, Followed::Running);
    let mut job = job.clone();
    job.tail = args.tail.filter(|lines| *lines > 0).or(job.tail);
    let mut reply = job.reply_to(followed, session);
    if is_running && until.is_some() && !has_matched {
        reply.text.insert_str(0, "Nothing has matched `until` yet. ");
    }
    Ok(reply)
}

pub(super) async fn send(
    session: &ClientSession,
    args: &Arguments,
    caller: &impl Caller,
) -> Outcome {
    let (job, input) = (find(session, args)?, needed(&args.input, "input")?);
    pattern(&args.until, "until")?;
    // A request that brings an answer has sent its input already.
    if !(caller.brings_answer() && job.is_asking()) {
        let patience = START_TIME.saturating_sub(job.started.elapsed());
        let patience = if job.is_in_background { patience } else { Duration::ZERO };
        let sender = tokio::select! {
            biased;
            _ = job.reply() => return Err(Reply::error("The job has ended; operation=wait gives its answer.")),
            sender = timeout(patience, job.monitor.input()) => sender,
        };
        let fault = match sender.map(|sender| (sender.is_closed(), sender.try_send(input.into()))) {
            Ok((_, Ok(()))) => None,
            Ok((false, Err(_))) => Some("the job has not read what was sent before."),
            Ok((true, _)) => Some("the job's input is closed."),
            Err(_) => Some("the job takes no input. Start it with `background` or `tty`."),
        };
        fault.map_or(Ok(()), |fault| Err(Reply::bad_arguments(NAME, fault)))?;
    }
    follow(session, &job, args, RESPONSE_TIME, caller).await
}

pub(super) async fn cancel(
    session: &ClientSession,
    args: &Arguments,
    caller: &impl Caller,
) -> Outcome {
    let job = find(session, args)?;
    job.monitor.stop(StopReason::Cancelled);
    Ok(match job.follow(sleep(Duration::from_secs(MAX_WAIT_SEC)), caller).await? {
        Followed::Ended(reply) if reply.verdict == Verdict::Cancelled => {
            Reply { verdict: Verdict::Ok, ..reply }
        }
        Followed::Ended(reply) => {
            Reply { text: format!("It had ended already:\n{}", reply.text), ..reply }
        }
        followed => job.reply_to(followed, session),
    })
}
