//! Calls that have started: those that are running, and those that outlive their request as jobs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use toolcell_lease::{Ending, Leased, Terms, ToolNow};
use toolcell_policy::FsRules;
use toolcell_runtime::{Monitor, Petition, StopReason, random_id};

use crate::reply::{Budget, Outcome};
use crate::{Caller, ClientSession, Reply, Verdict};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

/// A running call, which is stopped when the authority that it started with ends.
pub(crate) struct RunningCall(pub Arc<Monitor>);

impl Leased for RunningCall {
    const TERMS: Terms = Terms::UNLIMITED;

    fn is_busy(&self) -> bool {
        true
    }

    /// A call finishes on its revision while the plugin's file is being replaced.
    fn survives(&self, then: &Arc<FsRules>, now: &ToolNow) -> bool {
        matches!(now, ToolNow::Unloaded) || now.covers(then)
    }

    fn end(&self, why: Ending) {
        self.0.stop(match why {
            Ending::Narrowed => StopReason::Narrowed,
            Ending::ClientGone => StopReason::Cancelled,
        });
    }
}

/// How far a request has followed a job.
pub(crate) enum Followed {
    Ended(Reply),
    Running,
    /// The caller has taken a question away, and will repeat its request with the answer.
    Asked,
}

/// The way to a call's reply, which a client can come back for.
#[derive(Clone)]
pub(crate) struct Job {
    pub id: String,
    pub tool: String,
    pub started: Instant,
    pub monitor: Arc<Monitor>,
    pub rules: Arc<FsRules>,
    /// Whether it was a job from its start.
    pub is_in_background: bool,
    /// How many of the last lines of new output a caller wants, if not all.
    pub tail: Option<usize>,
    /// The tool and its arguments, by which a repeated request finds the job.
    pub request: Option<Arc<str>>,
    budget: Budget,
    /// When it ended, and how.
    finished: watch::Receiver<Option<(Instant, Reply)>>,
}

impl Leased for Job {
    /// The quota is less than a plugin runs at once, so background jobs never shut out a direct call.
    const TERMS: Terms = Terms {
        quota: 24,
        kept_in_all: 100,
        idle: Duration::from_secs(30 * 60),
        ..Terms::UNLIMITED
    };

    fn is_busy(&self) -> bool {
        self.finished().is_none()
    }

    fn takes_quota(&self) -> bool {
        self.is_busy()
    }

    /// A result may hold what the tool can no longer read. Word that the call was stopped does not.
    fn survives(&self, then: &Arc<FsRules>, now: &ToolNow) -> bool {
        let is_only_word = |(_, verdict)| {
            verdict == Verdict::Denied && self.monitor.stop_reason() == Some(StopReason::Narrowed)
        };
        self.finished().is_none_or(is_only_word)
            || matches!(now, ToolNow::Unloaded)
            || now.covers(then)
    }
}

impl Job {
    pub fn new(
        rules: Arc<FsRules>,
        tool: &str,
        monitor: Arc<Monitor>,
        budget: Budget,
        finished: watch::Receiver<Option<(Instant, Reply)>>,
    ) -> Self {
        Self {
            id: random_id("job"),
            tool: tool.to_owned(),
            started: Instant::now(),
            monitor,
            rules,
            is_in_background: false,
            tail: None,
            request: None,
            budget,
            finished,
        }
    }

    /// When it ended and how, if it has.
    pub fn finished(&self) -> Option<(Instant, Verdict)> {
        self.finished.borrow().as_ref().map(|(time, reply)| (*time, reply.verdict))
    }

    /// Whether the call waits for a person's word.
    pub fn is_asking(&self) -> bool {
        self.monitor.petitions().borrow().as_ref().is_some_and(|petition| petition.is_open())
    }

    /// Waits for the reply.
    pub async fn reply(&self) -> Outcome {
        let end =
            self.finished.clone().wait_for(Option::is_some).await.ok().and_then(|end| end.clone());
        end.map(|(_, reply)| reply)
            .ok_or_else(|| Reply::error("toolcell itself failed during this call."))
    }

    /// Waits for the reply until `enough` completes. Meanwhile it passes on progress, and questions.
    pub async fn follow(
        &self,
        enough: impl Future<Output = ()>,
        caller: &impl Caller,
    ) -> Result<Followed, Box<Reply>> {
        let mut progress = self.monitor.watch_progress();
        let report = async {
            while progress.changed().await.is_ok() {
                let newest = progress.borrow_and_update().clone();
                caller.progress(newest).await;
                tokio::time::sleep(PROGRESS_INTERVAL).await;
            }
            std::future::pending().await
        };
        // The wait does not end while a person is being asked.
        let attend = async {
            let mut enough = std::pin::pin!(enough);
            let mut petitions = caller.can_come_back().then(|| self.monitor.petitions());
            loop {
                let next = async {
                    let open =
                        |it: &Option<Arc<Petition>>| it.as_ref().is_some_and(|it| it.is_open());
                    petitions.as_mut()?.wait_for(open).await.ok()?.clone()
                };
                let petition = tokio::select! {
                    biased;
                    Some(petition) = next => petition,
                    () = &mut enough => return Followed::Running,
                };
                if !Box::pin(self.hear(&petition, caller)).await {
                    return Followed::Asked;
                }
            }
        };
        tokio::select! {
            biased;
            reply = self.reply() => reply.map(Followed::Ended),
            () = caller.cancelled() => Err(Reply::failure(Verdict::Cancelled, "The call was cancelled.")),
            followed = attend => Ok(followed),
            never = report => never,
        }
    }

    /// The reply to a request that has followed the job.
    pub fn reply_to(&self, followed: Followed, session: &ClientSession) -> Reply {
        match followed {
            Followed::Ended(reply) => reply,
            Followed::Running => self.so_far(session),
            Followed::Asked => {
                *Reply::failure(Verdict::Asked, format!("`{}` waits for approval.", self.tool))
            }
        }
    }

    /// The reply for a job that is still running, with its output since the last such reply.
    pub fn so_far(&self, session: &ClientSession) -> Reply {
        let Self { id, tool, .. } = self;
        let mut head = format!(
            "`{tool}` is still running after {} s, as job_id {id}. Collect it with toolbox \
             operation=wait job_id={id}, or stop it with operation=cancel.",
            self.started.elapsed().as_secs()
        );
        let progress = self.monitor.watch_progress().borrow().message.clone();
        if !progress.is_empty() {
            head += &format!("\nProgress: {progress}");
        }
        let output = self.monitor.take_output();
        let mut reply =
            Reply::text(self.budget.with_newest(session, &self.rules, head, &output, self.tail));
        reply.json = Some(serde_json::json!({ "job_id": id, "running": true }));
        reply
    }
}
