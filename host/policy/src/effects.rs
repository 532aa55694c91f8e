//! What keys let a tool do to the world. Profiles and hints to clients go by this.

/// What using some authority does to the world.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// It learns what is stored.
    Reads,
    /// It changes what is stored.
    Writes,
    /// It starts programs.
    Runs,
    /// It reaches other machines or services.
    Connects,
    /// It looks into other processes.
    Inspects,
}

impl Effect {
    /// Every effect.
    pub const ALL: [Self; 5] =
        [Self::Reads, Self::Writes, Self::Runs, Self::Connects, Self::Inspects];

    /// As profiles and the audit trail spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Reads => "reads",
            Self::Writes => "writes",
            Self::Runs => "runs",
            Self::Connects => "connects",
            Self::Inspects => "inspects",
        }
    }
}

/// What a tool can do to the world with one key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effects {
    /// The key is enough for these.
    Gives(&'static [Effect]),
    /// The key matters only to a tool that has some effect from another key.
    Adds {
        /// That effect.
        to: Effect,
        /// What such a tool can do with this key.
        effects: &'static [Effect],
    },
    /// The key gives nothing to reach. It bounds what other keys give, or says how that is used.
    None,
}

impl Effects {
    /// All that the key can lead to.
    pub const fn all(self) -> &'static [Effect] {
        match self {
            Self::Gives(effects) | Self::Adds { effects, .. } => effects,
            Self::None => &[],
        }
    }

    /// Whether the key gives this effect, or adds to it.
    pub(crate) fn concern(self, effect: Effect) -> bool {
        self.all().contains(&effect) || matches!(self, Self::Adds { to, .. } if to == effect)
    }
}
