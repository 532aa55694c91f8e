//! The `native` key: which C libraries a tool may use.

use crate::effects::Effects;
use crate::gate::{Declaration, Gate, Gated, Held};
use crate::key::{Key, Side};
use crate::list::{Entry, List};
use crate::{Effect, Grant, Refusal, did_you_mean};

static NATIVE: Gated<MayUse> = Gated::new(Declaration {
    name: "native",
    side: Side::Allow,
    effects: Effects::Gives(&[Effect::Reads]),
    gate: MayUse,
    about: "C libraries, run in a confined helper: \"disassembler\" (capstone) and \"syntax\" (tree-sitter).",
});

pub(crate) const KEYS: &[&Key] = &[NATIVE.key()];

/// A C library that the host can lend.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Library {
    /// Capstone.
    Disassembler,
    /// Tree-sitter.
    Syntax,
}

impl Library {
    const ALL: [Self; 2] = [Self::Disassembler, Self::Syntax];

    /// As the registry spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Disassembler => "disassembler",
            Self::Syntax => "syntax",
        }
    }
}

impl Entry for Library {
    fn parse(text: &str) -> Result<Self, String> {
        Self::ALL.into_iter().find(|library| library.name() == text).ok_or_else(|| {
            let names = Self::ALL.map(Self::name);
            format!("the libraries are {names:?}.{}", did_you_mean(text, names))
        })
    }
}

#[derive(Clone, Copy)]
struct MayUse;

impl Gate for MayUse {
    type Value = List<Library>;
    type Question<'q> = Library;
    type Answer = Result<(), Refusal>;

    fn judge(held: Held<'_, List<Library>>, library: Library) -> Self::Answer {
        let name = library.name();
        held.require_entry(&format!("use the native library `{name}`"), name, |entry| {
            *entry == library
        })
    }
}

impl Grant {
    /// Passes if the tool's own list and each ceiling's name the library.
    pub fn require_library(&self, library: Library) -> Result<(), Refusal> {
        self.ask(&NATIVE, library)
    }
}
