//! Asking a person, in the middle of a call, about something that policy has just refused.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::{Mutex, watch};
use toolcell_policy::Refusal;

/// How long a person has to answer.
pub const ANSWER_WAIT: Duration = Duration::from_secs(600);

/// What came of a petition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    /// The person allows it.
    Allowed,
    /// The person does not, or gave no answer.
    Declined,
    /// Nobody could be asked.
    Unasked,
}

/// A refusal that waits for a person's word.
#[derive(Debug)]
pub struct Petition {
    /// What was refused.
    pub refusal: Refusal,
    decision: watch::Sender<Option<Decision>>,
    is_deferred: AtomicBool,
}

impl Petition {
    /// Lets the call go on.
    pub fn decide(&self, decision: Decision) {
        self.decision.send_replace(Some(decision));
    }

    /// Whether nobody has decided yet.
    pub fn is_open(&self) -> bool {
        self.decision.borrow().is_none()
    }

    /// Keeps it open though nobody listens, because the answer will come in a later request.
    pub fn defer(&self) {
        self.is_deferred.store(true, Ordering::Relaxed);
    }
}

/// One call's petitions, which are put one at a time.
#[derive(Debug, Default)]
pub(crate) struct Petitions {
    turn: Mutex<()>,
    current: watch::Sender<Option<Arc<Petition>>>,
}

impl Petitions {
    pub fn listen(&self) -> watch::Receiver<Option<Arc<Petition>>> {
        self.current.subscribe()
    }

    /// Waits for a decision, unless nobody listens or `ended` comes first.
    pub async fn put(&self, refusal: Refusal, ended: impl Future<Output = ()>) -> Decision {
        let _turn = self.turn.lock().await;
        let (decision, mut decided) = watch::channel(None);
        let petition = Arc::new(Petition { refusal, decision, is_deferred: false.into() });
        self.current.send_replace(Some(petition.clone()));
        let abandoned = async {
            self.current.closed().await;
            if petition.is_deferred.load(Ordering::Relaxed) {
                std::future::pending::<()>().await;
            }
        };
        let decision = tokio::select! {
            biased;
            decision = decided.wait_for(Option::is_some) => decision.ok().and_then(|it| *it),
            () = abandoned => None,
            () = ended => None,
            () = tokio::time::sleep(ANSWER_WAIT) => Some(Decision::Declined),
        };
        self.current.send_replace(None);
        decision.unwrap_or(Decision::Unasked)
    }
}
