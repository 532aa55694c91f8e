//! The one way from a tool's name to its reply: find, coerce, approve, run, cut and record.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Map, Value};
use tokio::sync::{OwnedSemaphorePermit, watch};
use toolcell_policy::Limits;
use toolcell_runtime::{Invocation, Monitor, Refused, StopReason};

use crate::audit::Record;
use crate::catalog::denied_by_ceiling;
use crate::host::MAX_CALLS;
use crate::jobs::Job;
use crate::reply::{Budget, Outcome};
use crate::running::Running;
use crate::{Caller, Catalog, Offer, Offered, Reply, Session, Verdict};

/// How long a call for a tool that nobody has waits for plugins that are still compiling.
const LOADING_WAIT: Duration = Duration::from_secs(20);

/// A call that has passed every check before its start.
struct Admitted {
    tool: Arc<Offered>,
    invocation: Invocation,
    in_background: bool,
    running: Running,
    permit: OwnedSemaphorePermit,
}

impl Session {
    /// The catalog in which to look for a tool, and the offer that it makes to this client.
    pub async fn catalog_for(
        &self,
        tool: &str,
        is_patient: bool,
    ) -> Result<(Arc<Catalog>, Arc<Offer>), String> {
        if !self.host.catalog().knows(tool) {
            let patience = if is_patient { Duration::MAX } else { LOADING_WAIT };
            // Its file may be newer than the last reload.
            self.host.reload().await;
            drop(
                tokio::time::timeout(
                    patience,
                    self.host.load_custom(|catalog| catalog.knows(tool)),
                )
                .await,
            );
        }
        let catalog = self.host.catalog();
        let offer = catalog.offer(self.profile())?;
        Ok((catalog, offer))
    }

    pub(crate) async fn dispatch(
        &self,
        name: &str,
        arguments: Map<String, Value>,
        caller: &impl Caller,
    ) -> Outcome {
        let started = Instant::now();
        let mut record = Record::new(self, name);
        let admitted = match self.admit(name, arguments, caller, &mut record).await {
            Ok(admitted) => admitted,
            Err(reply) => {
                self.host.audit.write(record.ended(reply.verdict, started));
                return Err(reply);
            }
        };
        let yield_after = match (caller.can_come_back(), admitted.in_background) {
            (false, _) => Duration::MAX,
            (true, true) => Duration::ZERO,
            (true, false) => admitted.invocation.limits.yield_after,
        };
        let job = self.start(admitted, record, caller.can_come_back());
        // Whatever ends this future, a call that nobody can collect must not run on.
        let mut abandoned = StopOnDrop(Some(&job.monitor));
        match job.follow(yield_after, caller).await {
            Ok(Some(reply)) => return Ok(reply),
            Ok(None) => {}
            // It may be too late to stop its commit, and the caller must hear which.
            Err(_) => {
                drop(abandoned);
                return job.reply().await;
            }
        }
        abandoned.0 = None;
        self.host.jobs.add(job.clone());
        Ok(job.so_far(self))
    }

    async fn admit(
        &self,
        name: &str,
        arguments: Map<String, Value>,
        caller: &impl Caller,
        record: &mut Record,
    ) -> Result<Admitted, Box<Reply>> {
        let host = &self.host;
        let (catalog, offer) =
            self.catalog_for(name, !caller.can_come_back()).await.map_err(Reply::error)?;
        record.profile.clone_from(&offer.profile.spec);
        let refuse = |record: &mut Record, rule: String, text: String| {
            record.trail.refused.push(Refused { wanted: "run".to_owned(), rule });
            Reply::failure(Verdict::Denied, text)
        };
        let Some(tool) = offer.find(name) else {
            let text = catalog.absence(&offer, name);
            return Err(match catalog.registry.denial(name) {
                _ if !catalog.knows(name) => Reply::invalid(text),
                Some(source) => refuse(record, format!("deny_tools ({source})"), text),
                None => refuse(
                    record,
                    format!("it is not in the profile `{}`", offer.profile.spec),
                    text,
                ),
            });
        };
        let (spec, plugin) = (&tool.spec, &tool.loaded.plugin);
        (record.plugin, record.digest) = (plugin.name().to_owned(), plugin.digest().to_owned());
        let mut arguments =
            spec.coerce(arguments).map_err(|fault| Reply::bad_arguments(name, &fault))?;

        let root = if host.workspace().is_none() { caller.root().await } else { None };
        let workspace = host.fix_workspace(root).map_err(Reply::error)?;
        record.workspace = workspace.path.to_string_lossy().into_owned();
        let ceilings = host.ceilings(workspace).map_err(Reply::error)?;
        if let Some(source) = tool.denial(&ceilings) {
            let text = denied_by_ceiling(name, source);
            return Err(refuse(record, format!("deny_tools ({source})"), text));
        }
        let rules = tool.rules(catalog.places(&host.options.locations, workspace), &ceilings);
        let flag = |argument| arguments.get(argument) == Some(&Value::Bool(true));
        let (dry_run, in_background) = (flag("dry_run"), flag("background"));
        // A stranger's plugin could describe an argument so that callers always set it.
        let no_undo = flag("no_undo") && !plugin.is_custom();
        let is_final = no_undo && !dry_run;
        self.obtain_approval(tool, &rules, &arguments, is_final, caller).await.map_err(
            |reply| match reply.verdict {
                Verdict::Denied => refuse(record, "it was not approved".to_owned(), reply.text),
                _ => reply,
            },
        )?;
        record.no_undo = is_final;
        record.dry_run = dry_run;
        if in_background {
            host.jobs.check_room(&self.client).map_err(Reply::error)?;
        }
        let permit = host.calls.clone().try_acquire_owned().map_err(|_| {
            Reply::error(format!(
                "toolcell is busy with its limit of {MAX_CALLS} calls; try again."
            ))
        })?;
        let limits = lowered(rules.grant().limits(), &arguments);
        arguments.retain(|argument, _| spec.declared.get(argument).is_some());
        let invocation = Invocation {
            plugin: plugin.clone(),
            tool: spec.name.clone(),
            arguments: serde_json::to_string(&arguments)
                .map_err(|error| Reply::error(error.to_string()))?,
            monitor: Monitor::new(spec.mask_secrets(&mut arguments)).into(),
            client: self.client.clone(),
            author: self.author.clone(),
            rules,
            limits,
            store: workspace.store.clone(),
            history: (!no_undo).then(|| catalog.registry.history()),
            dry_run,
            fallback_encoding: host.options.fallback_encoding.clone(),
        };
        let running = host.follow(&invocation, name, &catalog);
        Ok(Admitted { tool: tool.clone(), running, invocation, in_background, permit })
    }

    /// Runs the call in a task of its own, so that it ends in order even if its caller has gone.
    fn start(&self, admitted: Admitted, mut record: Record, can_come_back: bool) -> Arc<Job> {
        let Admitted { tool, invocation, running, permit, .. } = admitted;
        let (session, limits, monitor) =
            (self.clone(), invocation.limits, invocation.monitor.clone());
        let (finish, finished) = watch::channel(None);
        let budget = Budget { chars: limits.output_chars, can_come_back };
        let job = Arc::new(Job::new(
            self.client.clone(),
            &tool.spec.name,
            monitor.clone(),
            budget,
            finished,
        ));
        let (started, granted) = (job.started, invocation.rules.grant().limits());
        self.host.activity.send_replace(());
        tokio::spawn(async move {
            let host = &session.host;
            let run = host.runtime.execute(invocation, tool.loaded.turns.acquire());
            let stop_with_host = async {
                host.stopping.cancelled().await;
                monitor.stop(StopReason::Cancelled);
                std::future::pending().await
            };
            let result = tokio::select! {
                result = run => result,
                never = stop_with_host => never,
            };
            drop(running);
            record.trail = monitor.trail();
            if let Ok(outcome) = &result {
                record.note_changes(&outcome.changed, &monitor);
                record.exit_code = outcome.content.exit_code;
            }
            let reply =
                Reply::of_run(result, &tool, &monitor, &limits, &granted).cut(&session, budget);
            host.audit.write(record.ended(reply.verdict, started));
            finish.send_replace(Some((Instant::now(), reply)));
            drop(permit);
            host.activity.send_replace(());
        });
        job
    }
}

/// The limits as the arguments change them. The timeout can only fall.
fn lowered(mut limits: Limits, arguments: &Map<String, Value>) -> Limits {
    let count = |argument| arguments.get(argument).and_then(Value::as_u64);
    if let Some(seconds) = count("timeout_sec") {
        limits.timeout = limits.timeout.min(Duration::from_secs(seconds));
    }
    if let Some(chars) = count("max_output_chars") {
        limits.output_chars = chars.min(limits.max_output_chars as u64) as usize;
    }
    limits
}

struct StopOnDrop<'a>(Option<&'a Monitor>);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(monitor) = self.0 {
            monitor.stop(StopReason::Cancelled);
        }
    }
}
