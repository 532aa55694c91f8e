//! The `fs` keys and their gates.

use std::path::PathBuf;

use crate::effects::Effects;
use crate::gate::{Declaration, Gate, Gated, Held};
use crate::key::{Key, Side};
use crate::list::List;
use crate::patterns::Matchers;
use crate::places::RegistryPath;
use crate::{AllowanceKind, Effect, Grant, Places, Refusal};

const fn roots(
    name: &'static str,
    effects: &'static [Effect],
    about: &'static str,
) -> Gated<Roots> {
    let effects = Effects::Gives(effects);
    Gated::new(Declaration { name, side: Side::Allow, effects, gate: Roots, about })
}

const fn deny_list(name: &'static str, about: &'static str) -> Gated<Matchers> {
    Gated::new(Declaration {
        name,
        side: Side::Deny,
        effects: Effects::None,
        gate: Matchers,
        about,
    })
}

pub(crate) static READ: Gated<Roots> =
    roots("fs.read", &[Effect::Reads], "Directories or files that the tool may read.")
        .opened_by(AllowanceKind::Read);
pub(crate) static WRITE: Gated<Roots> = roots(
    "fs.write",
    &[Effect::Reads, Effect::Writes],
    "Directories or files that the tool may read and write.",
)
.opened_by(AllowanceKind::Write);
pub(super) static MOUNT: Gated<Roots> =
    roots("fs.mount", &[Effect::Reads], "Directories that the tool may read through WASI.");
pub(crate) static DENY: Gated<Matchers> =
    deny_list("fs.deny", "Gitignore patterns that may be neither read nor written.");
pub(super) static SECRETS: Gated<Matchers> = deny_list(
    "fs.deny_secrets",
    "Gitignore patterns of files that may not be read while they hold a secret.",
);
pub(crate) static PROTECT: Gated<Matchers> =
    deny_list("fs.protect", "Gitignore patterns that may be read but not written.");
static NO_UNDO: Gated<MayWaiveUndo> = Gated::new(Declaration {
    name: "fs.no_undo",
    side: Side::Entrust,
    effects: Effects::None,
    gate: MayWaiveUndo,
    about: "Whether a built-in tool's `no_undo: true` goes ahead without a person's approval.",
});

pub(crate) const KEYS: &[&Key] = &[
    READ.key(),
    WRITE.key(),
    MOUNT.key(),
    DENY.key(),
    SECRETS.key(),
    PROTECT.key(),
    NO_UNDO.key(),
];

/// Gives the paths to which each layer of a grant holds a tool. A ceiling without the key has no say.
#[derive(Clone, Copy)]
pub(crate) struct Roots;

impl Gate for Roots {
    type Value = List<RegistryPath>;
    type Question<'q> = &'q Places;
    type Answer = Vec<Option<Vec<PathBuf>>>;

    fn judge(held: Held<'_, Self::Value>, places: &Places) -> Self::Answer {
        let roots = held.layers().enumerate().map(|(index, lists)| {
            let paths = lists.iter().flat_map(|(_, list)| list.iter());
            (index == 0 || !lists.is_empty())
                .then(|| paths.filter_map(|path| path.within(places)).collect())
        });
        roots.collect()
    }
}

/// Whether a call may make changes that cannot be undone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NoUndo {
    /// The registry allows it.
    Granted,
    /// A person may approve it. The refusal is for when nobody can be asked.
    NeedsApproval(Refusal),
    /// A ceiling forbids it, so an approval would not help.
    Forbidden(Refusal),
}

#[derive(Clone, Copy)]
struct MayWaiveUndo;

impl Gate for MayWaiveUndo {
    type Value = bool;
    type Question<'q> = ();
    type Answer = NoUndo;

    fn judge(held: Held<'_, bool>, (): ()) -> NoUndo {
        let wanted = "make changes that cannot be undone (no_undo)";
        match held.ceilings().find(|(_, may)| !**may) {
            Some((bound, _)) => NoUndo::Forbidden(held.grant.above_ceiling(bound, wanted)),
            None if held.own() == Some(&true) => NoUndo::Granted,
            None => NoUndo::NeedsApproval(held.grant.needs(held.key, wanted, &true)),
        }
    }
}

impl Grant {
    /// Whether the tool may write any file at all.
    pub fn writes_files(&self) -> bool {
        self.gives(&WRITE)
    }

    /// What `fs.no_undo` says, in the grant and its ceilings.
    pub fn no_undo(&self) -> NoUndo {
        self.ask(&NO_UNDO, ())
    }
}
