//! Proxies that answer every look-up with a made-up address, and connect by the name behind it.

use std::net::IpAddr;

use crate::Refusal;
use crate::effects::Effects;
use crate::gate::{Declaration, Gate, Gated, Held};
use crate::key::Side;
use crate::value::Choice;

pub(super) static FAKE_IP: Gated<MayTrustName> = Gated::new(Declaration {
    name: "net.fake_ip",
    side: Side::Entrust,
    effects: Effects::None,
    gate: MayTrustName,
    about: "\"allow\" is for a proxy or VPN that resolves every name into 198.18.0.0/15: such a name is judged as a name.",
});

/// Whether an address is in a range from which such proxies take theirs.
pub fn is_fake_ip(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => matches!(address.octets(), [198, 18..=19, ..]),
        // The defaults of sing-box and mihomo.
        IpAddr::V6(address) => {
            matches!(address.segments(), [0xfc00, 0..0x4000, ..] | [0xfdfe, 0xdcba, 0x9876, ..])
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum FakeIp {
    Allow,
    Refuse,
}

impl Choice for FakeIp {
    const WORDS: &'static [(&'static str, Self)] =
        &[("allow", Self::Allow), ("refuse", Self::Refuse)];
}

/// Passes if the tool's own `net.fake_ip` is "allow", and no ceiling's is "refuse".
#[derive(Clone, Copy)]
pub(super) struct MayTrustName;

impl Gate for MayTrustName {
    type Value = FakeIp;
    /// The words that complete "may not ...".
    type Question<'q> = &'q str;
    type Answer = Result<(), Refusal>;

    fn judge(held: Held<'_, FakeIp>, wanted: &str) -> Self::Answer {
        match held.ceilings().find(|(_, value)| **value == FakeIp::Refuse) {
            Some((bound, _)) => Err(held.grant.above_ceiling(bound, wanted)),
            None if held.own() == Some(&FakeIp::Allow) => Ok(()),
            None => Err(held.grant.needs(held.key, wanted, &FakeIp::Allow)),
        }
    }
}
