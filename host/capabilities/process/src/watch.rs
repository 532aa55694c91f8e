//! The way from a running program to the call that holds it.

use std::sync::{Arc, Mutex, OnceLock};

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use toolcell_fs::Recorder;
use toolcell_lease::{Lease, lock};
use toolcell_net::Listeners;
use toolcell_policy::{ProcessRules, Refusal};

use crate::commands::{Commands, Findings};
use crate::family::Family;

/// One program with all that it starts. It may pass from call to call, and run on between them.
pub(crate) struct Watch {
    /// The rules that it started with.
    pub rules: ProcessRules,
    pub family: Arc<Lease<Family>>,
    pub listeners: Arc<Lease<Listeners>>,
    pub runtime: Handle,
    /// Cancelled once the program is being ended.
    pub ending: CancellationToken,
    /// Waits until the broker has finished what it is doing, and has it settle what it holds back.
    pub settle: OnceLock<Box<dyn Fn() + Send + Sync>>,
    background: Option<Arc<Recorder>>,
    call: Mutex<Option<Arc<Commands>>>,
    /// What has come up between calls, for the next one to tell.
    untold: Mutex<Findings>,
}

impl Watch {
    /// A program that `call` starts.
    pub fn new(
        rules: ProcessRules,
        family: Arc<Lease<Family>>,
        listeners: Arc<Lease<Listeners>>,
        call: &Arc<Commands>,
    ) -> Arc<Self> {
        let watch = Arc::new(Self {
            rules,
            family,
            listeners,
            runtime: Handle::current(),
            ending: CancellationToken::new(),
            settle: OnceLock::new(),
            background: call.recorder.as_ref().map(|recorder| recorder.for_background()),
            call: Mutex::default(),
            untold: Mutex::default(),
        });
        watch.join(call);
        watch
    }

    /// From now on, what the program does is this call's doing.
    pub fn join(self: &Arc<Self>, call: &Arc<Commands>) {
        *lock(&self.call) = Some(call.clone());
        self.tell(call);
        lock(&call.watches).push(self.clone());
    }

    /// Hands a call what has come up since the last one.
    pub fn tell(&self, call: &Commands) {
        let untold = std::mem::take(&mut *lock(&self.untold));
        lock(&call.findings).absorb(untold);
    }

    /// Parts the program from a call that is ending, and gives the recorder that takes over.
    pub fn leave(&self, call: &Commands) -> Option<Arc<Recorder>> {
        let holds = |holder: &mut Arc<Commands>| std::ptr::eq(&**holder, call);
        self.settle.get().inspect(|settle| settle());
        lock(&self.call).take_if(holds);
        self.background.clone().filter(|_| !self.ending.is_cancelled())
    }

    /// Adds to the history what the program, which has ended, did between calls.
    pub fn end(&self) {
        if let Some(Err(error)) = self.background.as_ref().map(|recorder| recorder.conclude(None)) {
            tracing::warn!("cannot record a command's changes for undo: {error}");
        }
    }

    pub fn call(&self) -> Option<Arc<Commands>> {
        lock(&self.call).clone()
    }

    /// Who is to be told of the program's changes to files.
    pub fn recorder(&self) -> Option<Arc<Recorder>> {
        self.call().map_or_else(|| self.background.clone(), |call| call.recorder.clone())
    }

    /// Has the recorders note the files that are no longer open, and says whether any still is.
    pub fn seal(&self) -> bool {
        let recorders =
            [self.call().and_then(|call| call.recorder.clone()), self.background.clone()];
        recorders.iter().flatten().filter(|recorder| recorder.seal()).count() > 0
    }

    /// Notes something for the answer of the call that holds the program, or else of the next.
    pub fn find(&self, note: impl FnOnce(&mut Findings)) {
        match self.call() {
            Some(call) => note(&mut lock(&call.findings)),
            None => note(&mut lock(&self.untold)),
        }
    }

    /// Notes in the audit record a host that the program has reached.
    pub fn reached(&self, endpoint: &str) {
        self.call().inspect(|call| call.monitor.reached(endpoint));
    }

    /// Passes a refusal only if a person has allowed that very thing during this call.
    pub fn unless_allowed(&self, verdict: Result<(), Refusal>) -> Result<(), Refusal> {
        verdict.or_else(|refusal| match self.call() {
            Some(call) if call.allows(&refusal) => Ok(()),
            _ => Err(refusal),
        })
    }

    /// Asks the person, if there is one to ask, and says whether they allow it. If not, the refusal
    /// stands and is noted.
    pub async fn appeal(&self, refusal: Refusal) -> bool {
        let is_allowed = match self.call() {
            Some(call) => call.ask(&refusal, self).await,
            None => false,
        };
        if !is_allowed {
            self.find(|findings| findings.refuse(refusal));
        }
        is_allowed
    }
}
