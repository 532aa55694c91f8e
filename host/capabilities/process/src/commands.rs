//! What one call's programs have done and been refused, and the words for that in its answer.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;
use toolcell_fs::Recorder;
use toolcell_lease::lock;
use toolcell_policy::Refusal;
use toolcell_runtime::{Attempt, Companion, Decision, Invocation, Monitor};

use crate::watch::Watch;

/// A command that needs more than this is better given a rule.
const MAX_QUESTIONS: usize = 5;
/// The audit record holds no more either.
const MAX_REFUSALS: usize = 100;
/// How many refusals an answer explains, and how many more it names.
const EXPLAINED: usize = 4;
const NAMED: usize = 12;
const MAX_NOTES: usize = 4;

/// One call's part in the programs that it starts or resumes.
pub(crate) struct Commands {
    pub monitor: Arc<Monitor>,
    /// None if the call keeps no history.
    pub recorder: Option<Arc<Recorder>>,
    pub findings: Mutex<Findings>,
    pub watches: Mutex<Vec<Arc<Watch>>>,
    /// What programs that a timeout spared have printed, which is still to be read.
    pub stray_output: Mutex<Vec<u8>>,
    workspace: PathBuf,
    /// Held while a person is asked. It counts the questions.
    asking: tokio::sync::Mutex<usize>,
    /// What the person has allowed, each as the kind and the value of a `toolcell allow`.
    allowed: Mutex<Vec<(String, String)>>,
    ended: CancellationToken,
}

/// What an answer is to say beside the programs' output.
#[derive(Default)]
pub(crate) struct Findings {
    pub refusals: Vec<Refusal>,
    /// Refusals that programs meet in passing, which matter only if the command fails.
    pub suspects: Vec<Refusal>,
    pub notes: Vec<String>,
    /// Whether a program has asked for a kind of socket that only an open network has.
    pub wanted_udp: bool,
}

fn add<T: PartialEq>(list: &mut Vec<T>, entry: T) {
    if list.len() < MAX_REFUSALS && !list.contains(&entry) {
        list.push(entry);
    }
}

impl Findings {
    pub fn refuse(&mut self, refusal: Refusal) {
        add(&mut self.refusals, refusal);
    }

    pub fn suspect(&mut self, refusal: Refusal) {
        add(&mut self.suspects, refusal);
    }

    pub fn note(&mut self, note: String) {
        add(&mut self.notes, note);
    }

    /// Takes in what came up between calls.
    pub fn absorb(&mut self, earlier: Self) {
        let in_background = |refusal: Refusal| refusal.qualified(" (in the background)");
        earlier.refusals.into_iter().for_each(|refusal| self.refuse(in_background(refusal)));
        earlier.notes.into_iter().for_each(|note| self.note(note));
    }
}

impl Commands {
    /// The call's one value of this type.
    pub fn of(attempt: &Attempt) -> Arc<Self> {
        attempt.companion(|| {
            let Invocation { rules, store, author, history, monitor, .. } = &*attempt.invocation;
            let record =
                |limits| Recorder::new(rules.clone(), store.clone(), author.clone(), limits);
            Self {
                monitor: monitor.clone(),
                recorder: history.map(record).map(Arc::new),
                findings: Mutex::default(),
                watches: Mutex::default(),
                stray_output: Mutex::default(),
                workspace: rules.places().workspace.clone(),
                asking: 0.into(),
                allowed: Mutex::default(),
                ended: CancellationToken::new(),
            }
        })
    }

    /// The hosts that the person has allowed, as entries of `process.network`.
    pub fn allowed_hosts(&self) -> Vec<String> {
        let allowed = lock(&self.allowed);
        allowed.iter().filter(|(kind, _)| kind == "host").map(|(_, host)| host.clone()).collect()
    }

    /// Whether what the person has allowed covers what was refused.
    pub fn allows(&self, refusal: &Refusal) -> bool {
        let Some([_, kind, value, ..]) = refusal.allowing_arguments() else { return false };
        let path = |value: &String| self.workspace.join(Path::new(value));
        lock(&self.allowed).iter().any(|(given, entry)| match (given.as_str(), kind.as_str()) {
            ("write", "read" | "write") | ("read", "read") => path(value).starts_with(path(entry)),
            _ => (given, entry) == (kind, value),
        })
    }

    /// Asks the person whether to allow what was refused, unless no command could allow it.
    pub async fn ask(&self, refusal: &Refusal, watch: &Watch) -> bool {
        let Some(arguments @ [_, kind, value, ..]) = refusal.allowing_arguments() else {
            return false;
        };
        let mut questions = self.asking.lock().await;
        if self.allows(refusal) {
            return true;
        }
        if *questions == MAX_QUESTIONS || lock(&watch.family.declined).contains(arguments) {
            return false;
        }
        let ended = async {
            tokio::select! {
                () = self.ended.cancelled() => {}
                () = watch.ending.cancelled() => {}
            }
        };
        let decision = self.monitor.petition(refusal.clone(), ended).await;
        *questions += usize::from(decision != Decision::Unasked);
        match decision {
            Decision::Allowed => lock(&self.allowed).push((kind.clone(), value.clone())),
            Decision::Declined => drop(lock(&watch.family.declined).insert(arguments.to_vec())),
            Decision::Unasked => {}
        }
        decision == Decision::Allowed
    }

    fn record_changes(
        &self,
        attempt: &Attempt,
        heir: Option<&Recorder>,
    ) -> (Vec<String>, Vec<String>) {
        let Some(recorder) = &self.recorder else { return Default::default() };
        if attempt.files.has_preserved() {
            recorder.discard();
        }
        match recorder.conclude(heir) {
            Ok(summary) => (summary.notes(), summary.changed),
            Err(error) => (vec![format!("Its changes cannot be undone yet: {error}")], Vec::new()),
        }
    }
}

impl Companion for Commands {
    fn conclude(&self, attempt: &Attempt, has_failed: bool) {
        self.ended.cancel();
        let watches = std::mem::take(&mut *lock(&self.watches));
        let heirs: Vec<_> = watches.iter().filter_map(|watch| watch.leave(self)).collect();
        let (summary, changed) = self.record_changes(attempt, heirs.last().map(|heir| &**heir));

        let Findings { mut refusals, suspects, notes, .. } =
            std::mem::take(&mut *lock(&self.findings));
        suspects.into_iter().filter(|_| has_failed).for_each(|it| add(&mut refusals, it));
        refusals.iter().for_each(|refusal| self.monitor.refused(refusal));
        let is_declined = |refusal: &Refusal| {
            let arguments = refusal.allowing_arguments().unwrap_or_default();
            watches.iter().any(|watch| lock(&watch.family.declined).contains(arguments))
        };
        let explained = refusals.iter().take(EXPLAINED).map(|refusal| {
            let advice = match is_declined(refusal) {
                true => "The user was asked and said no: do not work around it.".to_owned(),
                false => refusal.brief_advice(),
            };
            // The closing bracket must not run into a last line of TOML.
            let end = if advice.contains('\n') { "\n" } else { "" };
            let (tool, wanted) = (attempt.grant().tool(), self.monitor.note(refusal.wanted()));
            format!("Refused: `{tool}` may not {wanted}: {}. {advice}{end}", refusal.rule())
        });
        let others = refusals.get(EXPLAINED..).filter(|rest| !rest.is_empty()).map(|rest| {
            let named: Vec<&str> = rest.iter().take(NAMED).map(Refusal::wanted).collect();
            let more = if rest.len() > NAMED { "; and more" } else { "" };
            let named = self.monitor.note(&named.join("; "));
            format!("Also refused: {named}{more}. `toolcell log --denied` has the rules")
        });
        let notes = explained.chain(others).chain(notes.into_iter().take(MAX_NOTES)).chain(summary);
        let notes: Vec<String> = notes.collect();
        self.monitor.append(|epilogue| {
            epilogue.notes.extend(notes);
            epilogue.changed.extend(changed);
        });
    }
}
