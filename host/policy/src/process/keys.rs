//! The `process` keys and their gates.

use std::path::{Path, PathBuf};

use super::entries::{Command, Denial, Socket, Variables};
use crate::effects::Effects;
use crate::gate::{Declaration, Gate, Gated, Held};
use crate::key::{Key, Side};
use crate::list::{Entry, List, Spelt};
use crate::net::NETWORK;
use crate::value::Choice;
use crate::{AllowanceKind, Effect, Places, Refusal, Setting, did_you_mean};

pub(crate) static ALLOW: Gated<MayRun> = Gated::new(Declaration {
    name: "process.allow",
    side: Side::Allow,
    effects: Effects::Gives(&[Effect::Runs]),
    gate: MayRun,
    about: "Programs that the tool may run, each with optional leading arguments. \"*\" is any.",
});
pub(super) static DENY: Gated<NotDenied> = Gated::new(Declaration {
    name: "process.deny",
    side: Side::Deny,
    effects: Effects::None,
    gate: NotDenied,
    about: "A program and words that its arguments may not hold in this order. A guard rail.",
});
pub(crate) static ENV: Gated<MayUseVariable> = Gated::new(Declaration {
    name: "process.env",
    side: Side::Allow,
    effects: Effects::Adds { to: Effect::Runs, effects: &[Effect::Runs] },
    gate: MayUseVariable,
    about: "Variables that programs inherit from the server. A name may end in `*`.",
})
.opened_by(AllowanceKind::Env);
pub(super) static SOCKETS: Gated<OpenSockets> = Gated::new(Declaration {
    name: "process.sockets",
    side: Side::Allow,
    effects: Effects::Adds { to: Effect::Runs, effects: &[Effect::Connects] },
    gate: OpenSockets,
    about: "Unix sockets that programs may connect to: paths, directories or \"$VARIABLE\".",
});
pub(super) static CONFINE: Gated<Strictest> = Gated::new(Declaration {
    name: "process.confine",
    side: Side::Entrust,
    effects: Effects::Adds { to: Effect::Runs, effects: &Effect::ALL },
    gate: Strictest,
    about: "Whether the system holds programs to the tool's grant.",
});
pub(super) static ACCEPT: Gated<Accepted> = Gated::new(Declaration {
    name: "process.accept",
    side: Side::Entrust,
    effects: Effects::None,
    gate: Accepted,
    about: "Gaps in this system's confinement with which programs may run all the same.",
});

pub(crate) const KEYS: &[&Key] = &[
    ALLOW.key(),
    DENY.key(),
    ENV.key(),
    NETWORK.key(),
    SOCKETS.key(),
    CONFINE.key(),
    ACCEPT.key(),
];

fn wants_to_run(program: &str, arguments: &[String]) -> String {
    let words = std::iter::once(program).chain(arguments.iter().map(String::as_str));
    let mut command = words.collect::<Vec<_>>().join(" ");
    if command.len() > 200 {
        command.replace_range(command.floor_char_boundary(200).., "...");
    }
    format!("run `{command}`")
}

/// A command that a tool wants to run.
pub(crate) struct Run<'q> {
    pub program: &'q str,
    pub arguments: &'q [String],
    /// The program as `process.allow` would spell it.
    pub entry: &'q str,
    /// Whether the first word of an entry means the very file that would run.
    pub is_program: &'q dyn Fn(&str) -> bool,
}

#[derive(Clone, Copy)]
pub(crate) struct MayRun;

impl Gate for MayRun {
    type Value = List<Command>;
    type Question<'q> = Run<'q>;
    type Answer = Result<(), Refusal>;

    fn judge(held: Held<'_, List<Command>>, run: Run<'_>) -> Self::Answer {
        let wanted = wants_to_run(run.program, run.arguments);
        held.require_entry(&wanted, run.entry, |entry| entry.allows(run.arguments, run.is_program))
    }
}

/// Judges a program, by all of its names, with its arguments.
#[derive(Clone, Copy)]
pub(super) struct NotDenied;

impl Gate for NotDenied {
    type Value = List<Denial>;
    type Question<'q> = (&'q [&'q str], &'q [String]);
    type Answer = Result<(), Refusal>;

    fn judge(held: Held<'_, List<Denial>>, (names, arguments): Self::Question<'_>) -> Self::Answer {
        for lists in held.layers() {
            let mut standing: Vec<(&Setting, &Spelt<Denial>)> = Vec::new();
            for (setting, list) in lists {
                for entry in list.members() {
                    match entry.meaning.lifts {
                        true => {
                            standing.retain(|(_, old)| old.meaning.command != entry.meaning.command)
                        }
                        false => standing.push((setting, entry)),
                    }
                }
            }
            let hit =
                standing.into_iter().find(|(_, entry)| entry.meaning.matches(names, arguments));
            if let Some((setting, entry)) = hit {
                return Err(held.grant.denied_by(
                    setting,
                    &entry.text,
                    &wants_to_run(names[0], arguments),
                ));
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub(crate) struct MayUseVariable;

impl Gate for MayUseVariable {
    type Value = List<Variables>;
    type Question<'q> = &'q str;
    type Answer = bool;

    fn judge(held: Held<'_, List<Variables>>, name: &str) -> bool {
        held.passes(|list| list.iter().any(|entry| entry.include(name)))
    }
}

/// What it takes to find the sockets that entries name.
pub(super) struct Surroundings<'q> {
    pub places: &'q Places,
    pub variable: &'q dyn Fn(&str) -> Option<PathBuf>,
    pub resolve: &'q dyn Fn(&Path) -> PathBuf,
}

#[derive(Clone, Copy)]
pub(super) struct OpenSockets;

impl Gate for OpenSockets {
    type Value = List<Socket>;
    type Question<'q> = Surroundings<'q>;
    type Answer = Vec<PathBuf>;

    fn judge(held: Held<'_, List<Socket>>, around: Surroundings<'_>) -> Vec<PathBuf> {
        if held.own().is_none() {
            return Vec::new();
        }
        let paths = |list: &List<Socket>| -> Vec<PathBuf> {
            let paths =
                list.iter().filter_map(|socket| socket.path(around.places, around.variable));
            paths.map(|path| (around.resolve)(&path)).collect()
        };
        let lists: Vec<_> = held.values().map(paths).collect();
        let mut sockets = lists.concat();
        sockets
            .retain(|path| lists.iter().all(|list| list.iter().any(|root| path.starts_with(root))));
        sockets
    }
}

/// Whether the system must hold programs to the grant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confine {
    /// Programs have all of the user's authority.
    Off,
    /// As far as the system can.
    IfAvailable,
    /// Or no program runs, unless `process.accept` names each gap.
    Required,
}

impl Choice for Confine {
    const WORDS: &'static [(&'static str, Self)] =
        &[("off", Self::Off), ("if-available", Self::IfAvailable), ("required", Self::Required)];

    fn has_effects(self) -> bool {
        self == Self::Off
    }
}

/// Gives the strictest level of the grant and its ceilings.
#[derive(Clone, Copy)]
pub(super) struct Strictest;

impl Gate for Strictest {
    type Value = Confine;
    type Question<'q> = ();
    type Answer = Confine;

    fn judge(held: Held<'_, Confine>, (): ()) -> Confine {
        held.values().copied().fold(held.own().copied().unwrap_or(Confine::IfAvailable), Ord::max)
    }
}

/// Something that a system lacks for confinement to be whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gap {
    /// Linux without Landlock.
    NoLandlock,
    /// Linux on which system calls cannot be filtered.
    NoSeccomp,
    /// Linux on which toolcell cannot make system calls on a program's behalf.
    NoBroker,
    /// Another system, whose sandbox is missing or fails its self-check.
    NoSandbox,
}

impl Gap {
    const ALL: [Self; 4] = [Self::NoLandlock, Self::NoSeccomp, Self::NoBroker, Self::NoSandbox];

    /// Its name in `process.accept`.
    pub fn name(self) -> &'static str {
        match self {
            Self::NoLandlock => "no-landlock",
            Self::NoSeccomp => "no-seccomp",
            Self::NoBroker => "no-broker",
            Self::NoSandbox => "no-sandbox",
        }
    }

    /// What programs can do because of it, as a clause.
    pub fn consequence(self) -> &'static str {
        match self {
            Self::NoLandlock => {
                "there is no Landlock, so a program that means harm can get at all of the user's files"
            }
            Self::NoSeccomp => {
                "there is no seccomp, so programs can use the network and every Unix socket"
            }
            Self::NoBroker => {
                "toolcell cannot answer system calls, so fs.deny and fs.protect do not bind programs, \
                 their changes cannot be undone, and a grant of one host or socket opens them all"
            }
            Self::NoSandbox => "there is no working sandbox, so programs run unconfined",
        }
    }
}

impl Entry for Gap {
    fn parse(text: &str) -> Result<Self, String> {
        let names = Self::ALL.map(Self::name);
        let found = Self::ALL.into_iter().find(|gap| gap.name() == text);
        found.ok_or_else(|| format!("the gaps are {names:?}.{}", did_you_mean(text, names)))
    }
}

/// Judges running programs in spite of a gap. A ceiling that requires confinement must accept it too.
#[derive(Clone, Copy)]
pub(super) struct Accepted;

impl Gate for Accepted {
    type Value = List<Gap>;
    type Question<'q> = Gap;
    type Answer = Result<(), Refusal>;

    fn judge(held: Held<'_, List<Gap>>, gap: Gap) -> Self::Answer {
        let wanted = format!("run programs on this system, where {}", gap.consequence());
        let accepts_one = |bound: &Setting| {
            held.ceilings().any(|(accept, _)| accept.source.file == bound.source.file)
        };
        let mut levels = held.grant.held(&CONFINE).ceilings();
        match levels.find(|(bound, level)| **level == Confine::Required && !accepts_one(bound)) {
            Some((bound, _)) => Err(held.grant.above_ceiling(bound, &wanted)),
            None => held.require_entry(&wanted, gap.name(), |accepted| *accepted == gap),
        }
    }
}
