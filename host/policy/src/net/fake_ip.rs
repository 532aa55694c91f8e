//! Proxies that answer every look-up with a made-up address, and connect by the name behind it.

use std::net::IpAddr;

use crate::keys::{Key, Shape, Side};
use crate::{Grant, Refusal};

pub(super) const FAKE_IP: Key = Key {
    name: "net.fake_ip",
    shape: Shape::Choice(&["allow", "refuse"]),
    side: Side::Entrust,
    about: "\"allow\" is for a proxy or VPN that resolves every name into 198.18.0.0/15: such a name is judged as a name.",
};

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

impl Grant {
    /// Passes if the tool's own `net.fake_ip` is "allow", and no ceiling's is "refuse".
    pub(super) fn require_fake_ip(&self, wanted: &str) -> Result<(), Refusal> {
        let mut bounds = self.ceilings().iter().filter_map(|layer| layer.setting(&FAKE_IP));
        if let Some(bound) = bounds.find(|bound| bound.value != "allow") {
            return Err(self.above_ceiling(bound, wanted));
        }
        match self.own().setting(&FAKE_IP) {
            Some(own) if own.value == "allow" => Ok(()),
            _ => Err(self.needs(&FAKE_IP, wanted, &"allow".into())),
        }
    }
}
