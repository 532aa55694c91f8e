//! What this system can enforce, and what `doctor`, `check` and `explain` say about it.

use std::fmt;
use std::sync::LazyLock;

use toolcell_policy::{Confine, ProcessRules};

use crate::bounds::Bounds;

/// The means of confinement that this system offers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Support {
    /// The version of Landlock's interface; 0 if there is none.
    pub landlock: u32,
    /// Whether system calls can be filtered.
    pub seccomp: bool,
    /// Whether the supervisor can connect on a program's behalf, and so tell one socket from another.
    pub broker: bool,
}

impl Support {
    /// Asks the kernel, once.
    pub fn probe() -> Self {
        static FOUND: LazyLock<Support> = LazyLock::new(crate::system::probe);
        *FOUND
    }

    /// Whether programs can be kept from files at all.
    pub fn confines_files(self) -> bool {
        self.landlock > 0
    }

    /// Everything that is not enforced here, each as a clause. Empty if confinement is whole.
    pub fn gaps(self) -> Vec<&'static str> {
        let mut gaps = self.breaches(true);
        if (1..6).contains(&self.landlock) {
            gaps.push("programs can signal the user's other processes (Landlock stops that from Linux 6.12)");
        }
        gaps
    }

    /// The gaps that let a program reach what its grant does not give. `required` tolerates none.
    pub(crate) fn breaches(self, has_sockets: bool) -> Vec<&'static str> {
        let gaps = [
            (
                self.landlock == 0,
                "programs can read and write all of the user's files (there is no Landlock)",
            ),
            (
                (1..3).contains(&self.landlock),
                "programs can truncate files outside their grant (Landlock stops that from Linux 6.2)",
            ),
            (
                !self.seccomp,
                "programs can use the network and every Unix socket (there is no seccomp)",
            ),
            (self.seccomp && !self.broker && has_sockets, NO_BROKER),
        ];
        gaps.into_iter().filter_map(|(is_open, gap)| is_open.then_some(gap)).collect()
    }
}

const NO_BROKER: &str = "a grant of one Unix socket opens them all (seccomp notification or pidfd_getfd is not available)";

/// Names the means, such as `Landlock 6 and seccomp`.
impl fmt::Display for Support {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.landlock, self.seccomp) {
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
    let (support, mut warnings) = (Support::probe(), surprises(rules));
    match Bounds::of(rules) {
        None => warnings
            .push(format!("process.confine = \"off\" runs its programs unconfined, {UNCONFINED}")),
        // That is among the surprises.
        Some(bounds) if bounds.intolerable_gap().is_some() => {}
        Some(_) if !support.confines_files() => {
            warnings.push(format!("this system runs its programs unconfined, {UNCONFINED}"))
        }
        Some(bounds) => {
            let gaps = support.breaches(!bounds.sockets.is_empty());
            warnings.extend(gaps.iter().map(|gap| format!("on this system {gap}")));
        }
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
    let mut found: Vec<String> = moot.collect();
    let Some(bounds) = Bounds::of(rules) else { return found };
    found.extend(
        bounds
            .intolerable_gap()
            .map(|gap| format!("it requires confinement, so it runs nothing here, where {gap}")),
    );
    let workspace = &rules.0.places().workspace;
    let split = bounds
        .write
        .iter()
        .filter(|region| Support::probe().confines_files() && workspace.starts_with(&region.root));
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
    let support = Support::probe();
    let mut lines = Vec::new();
    if rules.confine() == Confine::Off {
        lines.push(format!("Its programs run unconfined, {UNCONFINED}."));
    } else {
        if support.confines_files() {
            let network = if rules.has_network() { "any network address" } else { "no network" };
            lines.push(format!(
                "Its programs are confined by {support}: they read system directories and fs.read, write fs.write and a \
                 private TMPDIR, and reach {network}."
            ));
        }
        lines.extend(support.gaps().iter().map(|gap| format!("On this system {gap}.")));
    }
    lines.push("fs.deny and fs.protect bind the plugin and not its programs, whose changes cannot be undone.".to_owned());
    lines.push(
        "process.allow and process.deny judge the first program only: it can start any other."
            .to_owned(),
    );
    lines.extend(surprises(rules));
    lines
}

#[cfg(test)]
mod tests {
    use super::Support;

    #[test]
    fn required_confinement_tolerates_no_way_out_of_the_grant() {
        let whole = Support { landlock: 6, seccomp: true, broker: true };
        assert!(whole.gaps().is_empty());
        for (support, has_sockets, gap) in [
            (Support { landlock: 0, ..whole }, false, Some("no Landlock")),
            (Support { landlock: 2, ..whole }, false, Some("truncate")),
            (Support { landlock: 3, ..whole }, true, None),
            (Support { seccomp: false, ..whole }, false, Some("no seccomp")),
            (Support { broker: false, ..whole }, false, None),
            (Support { broker: false, ..whole }, true, Some("opens them all")),
        ] {
            let breaches = support.breaches(has_sockets);
            assert_eq!(breaches.len(), usize::from(gap.is_some()), "{support:?}");
            assert!(breaches.concat().contains(gap.unwrap_or_default()), "{support:?}");
        }
    }
}
