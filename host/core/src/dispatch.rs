//! The one way from a tool's name to its reply: admit the call, run it, cut its answer and record it.

mod admission;

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Map, Value};
use tokio::sync::watch;
use toolcell_runtime::{Monitor, StopReason};

use self::admission::Admitted;
use crate::audit::Record;
use crate::jobs::{Job, RunningCall};
use crate::reply::{Budget, Outcome};
use crate::{Caller, Catalog, ClientSession, Offer, Reply};

/// How long a call for a tool that nobody has waits for plugins that are still compiling.
const LOADING_WAIT: Duration = Duration::from_secs(20);

impl ClientSession {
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
        let keep = || {
            self.host.jobs.add(self.owner(), Some(job.rules.clone()), job.clone());
            Ok(job.so_far(self))
        };
        // Nothing is awaited first, or the next call would pass the quota without counting this one.
        if yield_after.is_zero() {
            return keep();
        }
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
        keep()
    }

    /// Runs the call in a task of its own, so that it ends in order even if its caller has gone.
    fn start(&self, admitted: Admitted, mut record: Record, can_come_back: bool) -> Job {
        let Admitted { catalog, tool, invocation, permit, .. } = admitted;
        let (session, limits, monitor) =
            (self.clone(), invocation.limits, invocation.monitor.clone());
        let (finish, finished) = watch::channel(None);
        let budget = Budget { chars: limits.output_chars, can_come_back };
        let rules = invocation.rules.clone();
        let job = Job::new(rules.clone(), &tool.spec.name, monitor.clone(), budget, finished);
        let (started, granted) = (job.started, rules.grant().limits());
        let running = RunningCall(monitor.clone());
        let running = self.host.running.add(self.owner(), Some(rules.clone()), running);
        // A reload since the call was admitted has not seen its lease.
        if !Arc::ptr_eq(&catalog, &self.host.catalog()) {
            self.host.review_leases(catalog.registry == self.host.catalog().registry);
        }
        self.host.activity.send_replace(());
        tokio::spawn(async move {
            let host = &session.host;
            let run = tool.loaded.provider.run(invocation);
            let stop_with_host = async {
                host.stopping.cancelled().await;
                monitor.stop(StopReason::Cancelled);
                std::future::pending().await
            };
            let result = tokio::select! {
                result = run => result,
                never = stop_with_host => never,
            };
            host.running.remove(|call| Arc::ptr_eq(call, &running));
            record.trail = monitor.trail();
            if let Ok(outcome) = &result {
                record.note_changes(&outcome.changed, &monitor);
                record.exit_code = outcome.content.exit_code;
            }
            let reply = Reply::of_run(result, &tool, &monitor, &limits, &granted).cut(
                &session,
                Some(&rules),
                budget,
            );
            host.audit.write(record.ended(reply.verdict, started));
            finish.send_replace(Some((Instant::now(), reply)));
            drop(permit);
            host.activity.send_replace(());
        });
        job
    }
}

struct StopOnDrop<'a>(Option<&'a Monitor>);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(monitor) = self.0 {
            monitor.stop(StopReason::Cancelled);
        }
    }
}
