//! What this system can enforce, and what `doctor`, `check` and `explain` say about it.

use std::fmt;
use std::sync::LazyLock;

use toolcell_policy::{Confine, Gap, ProcessRules};

use crate::bounds::{Bounds, Network};

/// The means of confinement that this system offers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Support {
    /// The version of Landlock's interface; 0 if there is none.
    pub landlock: u32,
    /// Whether system calls can be filtered.
    pub seccomp: bool,
    /// Whether the server can make system calls on a program's behalf.
    pub broker: bool,
    /// Whether the sandbox of macOS has passed its self-check.
    pub seatbelt: bool,
}

impl Support {
    /// Asks the system, once.
    pub fn probe() -> Self {
        static FOUND: LazyLock<Support> = LazyLock::new(crate::system::probe);
        *FOUND
    }

    /// Whether programs can be kept from files at all.
    pub fn confines_files(self) -> bool {
        self.landlock > 0 || self.broker || self.seatbelt
    }

    /// Whether programs can be held to a list of hosts.
    pub(crate) fn filters_network(self) -> bool {
        self.broker || self.seatbelt
    }

    /// What this system lacks, so that programs can reach what their grant does not give.
    pub fn gaps(self) -> Vec<Gap> {
        if !cfg!(target_os = "linux") {
            return Vec::from_iter((!self.seatbelt).then_some(Gap::NoSandbox));
        }
        let gaps = [
            (self.landlock == 0, Gap::NoLandlock),
            (!self.seccomp, Gap::NoSeccomp),
            (!self.broker, Gap::NoBroker),
        ];
        gaps.into_iter().filter_map(|(is_open, gap)| is_open.then_some(gap)).collect()
    }

    /// Everything that is not enforced here, each as a clause. Empty if confinement is whole.
    pub fn shortfalls(self) -> Vec<&'static str> {
        let lesser = [
            (
                (1..6).contains(&self.landlock),
                "programs can signal the user's other processes (Landlock stops that from Linux 6.12)",
            ),
            (
                self.seatbelt,
                "a command's changes cannot be undone, and its refusals are not recorded",
            ),
        ];
        let lesser = lesser.into_iter().filter_map(|(holds, clause)| holds.then_some(clause));
        self.gaps().into_iter().map(Gap::consequence).chain(lesser).collect()
    }
}

/// Names the means, such as `Landlock 6 and seccomp`.
impl fmt::Display for Support {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.landlock, self.seccomp) {
            _ if self.seatbelt => write!(f, "Seatbelt"),
            (0, false) => write!(f, "none"),
            (0, true) => write!(f, "seccomp alone"),
            (version, false) => write!(f, "Landlock {version} alone"),
            (version, true) => write!(f, "Landlock {version} and seccomp"),
        }
    }
}

const UNCONFINED: &str = "with all of the user's authority, toolcell's own files included";

/// What `check` says of a tool's grant.
pub fn warnings(rules: &ProcessRules) -> Vec<String> {
    if !rules.grant().runs_processes() {
        return Vec::new();
    }
    let mut warnings = surprises(rules);
    if rules.confine() == Confine::Off {
        warnings
            .push(format!("process.confine = \"off\" runs its programs unconfined, {UNCONFINED}"));
    } else {
        let accepted =
            Support::probe().gaps().into_iter().filter(|gap| rules.judge_gap(*gap).is_ok());
        warnings.extend(accepted.map(|gap| format!("on this system {}", gap.consequence())));
    }
    warnings
}

/// Where a grant does not do what its admin probably meant.
fn surprises(rules: &ProcessRules) -> Vec<String> {
    let moot = rules.interpreters().into_iter().map(|(setting, entry)| {
        format!(
            "{entry:?} is a shell or interpreter, which makes the rest of process.allow moot ({})",
            setting.source
        )
    });
    let (mut found, support): (Vec<String>, _) = (moot.collect(), Support::probe());
    let Some(bounds) = Bounds::of(rules) else { return found };
    let refused = support.gaps().into_iter().filter(|gap| rules.judge_gap(*gap).is_err());
    found.extend(refused.map(|gap| {
        format!(
            "it runs nothing here until process.accept has \"{}\", because {}",
            gap.name(),
            gap.consequence()
        )
    }));
    let workspace = &rules.0.places().workspace;
    let is_split = support.landlock > 0 && !support.broker;
    let split =
        bounds.write.iter().filter(|region| is_split && workspace.starts_with(&region.root));
    let holes = split.flat_map(|region| &region.holes).filter(|hole| hole.starts_with(workspace));
    found.extend(holes.map(|hole| {
        format!(
            "its programs can make no file in the directories above {}, which is toolcell's own",
            hole.display()
        )
    }));
    found
}

/// What `explain` says of a tool's programs, a sentence each.
pub fn explain(rules: &ProcessRules) -> Vec<String> {
    if !rules.grant().runs_processes() {
        return Vec::new();
    }
    let (support, mut lines) = (Support::probe(), Vec::new());
    if let Some(bounds) = Bounds::of(rules) {
        let network = match bounds.network {
            Network::Open => "any network address",
            Network::Listed => "the hosts in process.network and each other",
            Network::None => "no network but each other",
        };
        if support.confines_files() {
            lines.push(format!(
                "Its programs are confined by {support}: they read system directories and fs.read, write fs.write and \
                 their TMPDIR, and reach {network}."
            ));
        }
        if support.broker {
            lines.push("fs.deny and fs.protect bind them too, and `undo` takes back their changes to the workspace.".to_owned());
        }
        lines.extend(support.shortfalls().iter().map(|clause| format!("On this system {clause}.")));
    } else {
        lines.push(format!(
            "Its programs run unconfined, {UNCONFINED}, and their changes cannot be undone."
        ));
    }
    lines.push(
        "process.allow and process.deny judge the first program only: it can start any other."
            .to_owned(),
    );
    lines.extend(surprises(rules));
    lines
}
