//! Children that outlive a call, such as shells.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::sync::{OwnedMutexGuard, oneshot};
use tokio::task::JoinHandle;
use toolcell_lease::{Lease, LeaseTables, Leased, Leases, Owner, QuotaFull, Terms, ToolNow, lock};
use toolcell_policy::{FsRules, ProcessRules};

use crate::commands::Commands;
use crate::{Child, Error, Result};

const MAX_NAME_BYTES: usize = 128;
const MAX_MEMO_BYTES: usize = 1 << 20;

/// Every client's shells, which the WIT calls sessions. Removing one ends its child, at once or when
/// its holder lets go.
pub(crate) struct Shells(Arc<Leases<Shell>>);

struct Shell {
    name: String,
    /// Each worktree has its own shells, or a command would run in the checkout that the client has left.
    workspace: std::path::PathBuf,
    memo: Mutex<Option<String>>,
    parked: Arc<tokio::sync::Mutex<Option<Parked>>>,
    /// What runs on of the children that a timeout has ended.
    remnants: Mutex<Vec<Parked>>,
}

impl Leased for Shell {
    /// Clients can vanish without a word, so beyond a number in all the longest unused shell ends.
    const TERMS: Terms = Terms { quota: 16, kept_in_all: 128, ..Terms::UNLIMITED };

    /// A program meets only the rules for processes and files.
    fn survives(&self, then: &Arc<FsRules>, now: &ToolNow) -> bool {
        matches!(now, ToolNow::Granted(now) if ProcessRules(now.clone()).contains(&ProcessRules(then.clone())))
    }
}

/// A child whose output a task collects, so that what runs in its background never blocks.
struct Parked {
    /// Dropping this ends the child.
    recall: oneshot::Sender<()>,
    task: JoinHandle<Option<Child>>,
}

impl Parked {
    fn new(mut child: Child) -> Self {
        let (recall, recalled) = oneshot::channel();
        let task = tokio::spawn(async move {
            let is_wanted = tokio::select! {
                biased;
                () = child.idle() => false,
                answer = recalled => answer.is_ok(),
            };
            if !is_wanted {
                child.kill().await;
            }
            is_wanted.then_some(child)
        });
        Self { recall, task }
    }

    async fn recall(self) -> Option<Child> {
        // If the task has ended, its result says so.
        let _ = self.recall.send(());
        self.task.await.ok().flatten()
    }
}

/// The way back into a shell, for what a child has started in earlier calls.
pub(crate) struct Refuge(Weak<Lease<Shell>>);

impl Refuge {
    pub fn take_in(&self, remnant: Child) {
        if let Some(shell) = self.0.upgrade() {
            lock(&shell.remnants).push(Parked::new(remnant));
        }
    }
}

/// One call's hold on a shell.
pub struct HeldShell {
    shell: Arc<Lease<Shell>>,
    parked: OwnedMutexGuard<Option<Parked>>,
    rules: ProcessRules,
}

impl Shells {
    pub fn new(tables: &LeaseTables) -> Self {
        Self(tables.table())
    }

    /// Holds a shell, making it if need be. None if another call still holds it after `wait`.
    pub async fn open(
        &self,
        owner: Owner,
        name: &str,
        rules: &ProcessRules,
        wait: Duration,
    ) -> Result<Option<HeldShell>> {
        let shell = match self.find(&owner, name, rules)? {
            Some(shell) => shell,
            None => self.create(owner, name, rules)?,
        };
        let Ok(parked) = tokio::time::timeout(wait, shell.parked.clone().lock_owned()).await else {
            return Ok(None);
        };
        // Another of the plugin's tools may have held it meanwhile.
        check_usable(&shell, rules)?;
        Ok(Some(HeldShell { shell, parked, rules: rules.clone() }))
    }

    /// The memo that a shell was last given.
    pub fn memo(&self, owner: &Owner, name: &str, rules: &ProcessRules) -> Result<Option<String>> {
        Ok(self.find(owner, name, rules)?.and_then(|shell| lock(&shell.memo).clone()))
    }

    /// Ends a shell, and says whether there was one.
    pub async fn end(&self, owner: Owner, name: &str, rules: &ProcessRules) -> Result<bool> {
        let Some(shell) = self.find(&owner, name, rules)? else { return Ok(false) };
        self.end_where(|other| Arc::ptr_eq(other, &shell)).await;
        Ok(true)
    }

    /// Ends every shell.
    pub async fn shut_down(&self) {
        self.end_where(|_| true).await;
    }

    /// Ends shells, and waits until their programs are gone.
    async fn end_where(&self, ends: impl Fn(&Arc<Lease<Shell>>) -> bool) {
        let endings: Vec<_> = self.0.remove(ends).iter().flat_map(|shell| shell.stop()).collect();
        for ending in endings {
            let _ = ending.await;
        }
    }

    fn find(
        &self,
        owner: &Owner,
        name: &str,
        rules: &ProcessRules,
    ) -> Result<Option<Arc<Lease<Shell>>>> {
        rules.judge_any("keep a shell")?;
        if name.is_empty() || name.len() > MAX_NAME_BYTES {
            return Err(Error::Invalid(format!(
                "a session's name has 1 to {MAX_NAME_BYTES} bytes"
            )));
        }
        let key = (name, &rules.0.places().workspace);
        let Some(shell) = self.0.find(owner, |shell| (&*shell.name, &shell.workspace) == key)
        else {
            return Ok(None);
        };
        match check_usable(&shell, rules) {
            Ok(()) => Ok(Some(shell)),
            // The creator's own grant has been narrowed.
            Err(_) if creator(&shell, rules).grant().tool() == rules.grant().tool() => {
                self.0.remove(|other| Arc::ptr_eq(other, &shell));
                Ok(None)
            }
            Err(refusal) => Err(refusal),
        }
    }

    fn create(&self, owner: Owner, name: &str, rules: &ProcessRules) -> Result<Arc<Lease<Shell>>> {
        let new = Shell {
            name: name.to_owned(),
            workspace: rules.0.places().workspace.clone(),
            memo: Mutex::default(),
            parked: Arc::default(),
            remnants: Mutex::default(),
        };
        let found = self.0.find_or_add(owner.clone(), &rules.0, new, |known, new| {
            (&known.name, &known.workspace) == (&new.name, &new.workspace)
        });
        found.map(|(shell, _)| shell).map_err(|QuotaFull| {
            let mut names =
                Vec::from_iter(self.0.of(&owner).iter().map(|shell| shell.name.clone()));
            names.sort_unstable();
            let (most, names) = (Shell::TERMS.quota, names.join(", "));
            Error::Limit(format!("the limit is {most} sessions; end or reuse one of {names}"))
        })
    }
}

/// The rules under which a shell was made, or a child was last put in. Every shell has some.
fn creator(shell: &Lease<Shell>, user: &ProcessRules) -> ProcessRules {
    shell.rules().map_or_else(|| user.clone(), ProcessRules)
}

fn check_usable(shell: &Lease<Shell>, rules: &ProcessRules) -> Result<()> {
    let creator = creator(shell, rules);
    if rules.contains(&creator) {
        return Ok(());
    }
    let reason = format!("it runs under the wider grant of `{}`", creator.grant().tool());
    Err(rules.grant().never(&format!("use the session `{}`", shell.name), &reason).into())
}

impl Shell {
    /// Starts to end its programs, but for a child that a call holds.
    fn stop(&self) -> Vec<JoinHandle<Option<Child>>> {
        let child = self.parked.try_lock().ok().and_then(|mut parked| parked.take());
        let all = std::mem::take(&mut *lock(&self.remnants)).into_iter().chain(child);
        all.map(|parked| parked.task).collect()
    }
}

impl HeldShell {
    /// Takes the child out, unless it has exited or cannot follow its tool's widened grant. `call` gets
    /// what the remnants of earlier children have printed.
    pub(crate) async fn resume(&mut self, call: &Arc<Commands>) -> Option<Child> {
        let remnants = std::mem::take(&mut *lock(&self.shell.remnants));
        for remnant in remnants {
            if let Some(mut remnant) = remnant.recall().await {
                lock(&call.stray_output).append(&mut remnant.take_stray_output(call));
                self.refuge().take_in(remnant);
            }
        }
        let (parked, old) = (self.parked.take()?, creator(&self.shell, &self.rules));
        if old.grant().tool() != self.rules.grant().tool() || old.contains(&self.rules) {
            return parked.recall().await;
        }
        drop(parked.recall);
        parked.task.await.ok().flatten()
    }

    pub(crate) fn refuge(&self) -> Refuge {
        Refuge(Arc::downgrade(&self.shell))
    }

    /// Puts a child in, in place of any other.
    pub(crate) fn keep(&mut self, child: Child, memo: String) -> Result<()> {
        if memo.len() > MAX_MEMO_BYTES {
            return Err(Error::Limit(format!(
                "a session's memo takes at most {} MiB",
                MAX_MEMO_BYTES >> 20
            )));
        }
        *lock(&self.shell.memo) = Some(memo);
        self.shell.renew(self.rules.0.clone());
        *self.parked = Some(Parked::new(child));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use toolcell_lease::ClientId;
    use toolcell_policy::keys::{self, KeySet};
    use toolcell_policy::{BuiltInRegistry, Document, Places, Registry, Role, ToolId};

    use super::*;

    const REGISTRY: &str = r#"version = 1
        tools.wide.process = { allow = ["*"], network = "any" }
        tools.narrow.process.allow = ["*"]
        profiles.p.allow = []"#;

    fn rules(tool: &str) -> ProcessRules {
        let keys = KeySet::new([keys::FS, keys::PROCESS]);
        let user =
            Document::parse("test.toml", REGISTRY.as_bytes(), Role::Registry, &keys).unwrap();
        let registry = Registry {
            built_in: BuiltInRegistry::bare().into(),
            user,
            user_file: "test.toml".into(),
            ceilings: Vec::new(),
        };
        let grant = registry.grant(
            &registry.profile(Some("p")).unwrap(),
            ToolId { name: tool, custom_plugin: None },
        );
        ProcessRules(toolcell_fs::rules(grant.into(), Places::default().into()).into())
    }

    #[tokio::test]
    async fn a_session_is_its_owners_and_needs_its_creators_grant() {
        let tables = LeaseTables::default();
        let sessions = Shells::new(&tables);
        let owner = |client: &str, scope: &str| Owner {
            client: ClientId(client.into()),
            scope: scope.into(),
        };
        let open = async |owner, name, tool| {
            sessions.open(owner, name, &rules(tool), Duration::ZERO).await
        };
        let (own, wide) = (owner("a", "shell"), rules("wide"));
        let held = open(own.clone(), "s", "wide").await.unwrap();
        assert!(held.is_some() && open(own.clone(), "s", "wide").await.unwrap().is_none());
        drop(held);

        for stranger in [owner("b", "shell"), owner("a", "other")] {
            assert!(!sessions.end(stranger, "s", &wide).await.unwrap());
        }
        for tool in ["narrow", "ungranted"] {
            assert!(matches!(open(own.clone(), "s", tool).await, Err(Error::Refused(_))));
            assert!(matches!(sessions.memo(&own, "s", &rules(tool)), Err(Error::Refused(_))));
        }
        assert!(open(own.clone(), "t", "narrow").await.unwrap().is_some());
        assert!(open(own.clone(), "t", "wide").await.unwrap().is_some());

        tables.review(&|_, _| ToolNow::Granted(rules("narrow").0));
        assert!(!sessions.end(own.clone(), "s", &wide).await.unwrap());
        assert!(sessions.end(own, "t", &wide).await.unwrap());
    }
}
