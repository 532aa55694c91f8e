//! From a target and the ssh config to the hops of a connection.

use std::path::{Path, PathBuf};

use toolcell_policy::net::{Endpoint, HostKeys, Identity};
use toolcell_policy::{Grant, Places, Refusal};

use super::Target;
use super::config::{Files, Settings};
use super::target::Destination;
use crate::{Error, Gate, Result, os};

const MAX_HOPS: usize = 8;

/// Everything that decides how a connection is made.
#[derive(PartialEq)]
pub(super) struct Route {
    /// The jump hosts, then the destination.
    pub hops: Vec<Hop>,
    profile: Option<String>,
}

#[derive(PartialEq)]
pub(super) struct Hop {
    pub endpoint: Endpoint,
    pub settings: Settings,
    pub host_keys: HostKeys,
    pub key_file: Option<NamedKey>,
    pub password: Option<String>,
    pub passphrase: Option<String>,
}

/// The `key_file` of the arguments or of a profile.
#[derive(Clone, PartialEq)]
pub(super) struct NamedKey {
    pub path: PathBuf,
    /// Lending a profile lends its key.
    pub is_profiles: bool,
    /// On a jump host it is tried after that host's own keys.
    pub is_fallback: bool,
}

impl Route {
    pub async fn plan(gate: &Gate, asked: &Target, profiles_file: &Path) -> Result<Self> {
        let Gate { grant, places, .. } = gate;
        let mut host_keys = tightened(grant.host_keys(), asked.host_key_check.as_deref())?;
        let mut target = asked.clone();
        if let Some(name) = &asked.profile {
            let judge = |name: &str| judge_profile(grant, places, name);
            judge(name)?;
            let profile = Target::of_profile(profiles_file, name, |name| judge(name).is_ok())?;
            host_keys =
                host_keys.max(tightened(grant.host_keys(), profile.host_key_check.as_deref())?);
            target = target.over(profile, &format!("the profile {name:?}"))?;
        }
        let host = target.host.as_deref();
        let host = host.ok_or_else(|| {
            Error::Invalid("give `host`, `connection_profile` or `connection_id`".into())
        })?;
        let mut destination = Destination::parse(host, asked.profile.is_none())?;
        (destination.user, destination.port) =
            (target.user.or(destination.user), target.port.or(destination.port));

        let files = Files { home: places.home.clone(), system: os::ssh_directory() };
        let mut hops =
            find_hops(gate, &files, destination, target.jump_host.clone(), host_keys).await?;
        let is_profiles = asked.key_file.is_none();
        let base = if is_profiles {
            profiles_file.parent().unwrap_or(profiles_file)
        } else {
            &places.workspace
        };
        let key = target.key_file.map(|path| base.join(files.expand_tilde(&path)));
        let last = hops.len() - 1;
        for (index, hop) in hops.iter_mut().enumerate() {
            // A jump host from the config has its own settings there. One named here has only these.
            if index == last || target.jump_host.is_some() {
                hop.key_file = key.clone().map(|path| NamedKey {
                    path,
                    is_profiles,
                    is_fallback: index < last,
                });
            }
            hop.password = target.password.clone().filter(|_| index == last);
            hop.passphrase = target.passphrase.clone();
        }
        let route = Self { hops, profile: target.profile };
        route.judge(grant, places)?;
        Ok(route)
    }

    /// What can be judged before anything is dialled.
    pub fn judge(&self, grant: &Grant, places: &Places) -> Result<(), Refusal> {
        self.profile.iter().try_for_each(|name| judge_profile(grant, places, name))?;
        self.hops.iter().try_for_each(|hop| grant.judge_endpoint(&hop.endpoint))
    }

    /// The settings of the destination.
    pub fn settings(&self) -> Option<&Settings> {
        self.hops.last().map(|hop| &hop.settings)
    }

    pub fn label(&self) -> String {
        self.hops.last().map(Hop::label).unwrap_or_default()
    }
}

impl Hop {
    pub fn label(&self) -> String {
        format!("{}@{}", self.settings.user, self.endpoint)
    }
}

fn judge_profile(grant: &Grant, places: &Places, name: &str) -> Result<(), Refusal> {
    grant.judge_identity(&Identity::Profile(name.to_owned()), places, Path::to_owned)
}

fn tightened(granted: HostKeys, asked: Option<&str>) -> Result<HostKeys> {
    match asked {
        None => Ok(granted),
        Some("strict") => Ok(HostKeys::Strict),
        Some("tofu") => Ok(granted.max(HostKeys::Tofu)),
        Some("off") if granted == HostKeys::Off => Ok(granted),
        Some("off") => Err(Error::Invalid(
            "`host_key_check` can only tighten the check. Only net.host_keys = \"off\" in the registry turns it off".into(),
        )),
        Some(other) => Err(Error::Invalid(format!("`host_key_check` is \"tofu\" or \"strict\", not {other:?}"))),
    }
}

/// Works back from the destination. As in OpenSSH, only the first of a list of jump hosts has its own
/// `ProxyJump` or `ProxyCommand` followed.
async fn find_hops(
    gate: &Gate,
    files: &Files,
    mut destination: Destination,
    mut jumps: Option<String>,
    host_keys: HostKeys,
) -> Result<Vec<Hop>> {
    let mut hops = Vec::new();
    while hops.len() < MAX_HOPS {
        destination.check_dashes()?;
        let settings = Settings::find(gate, files, &destination, jumps.as_deref()).await?;
        let (endpoint, before) = (settings.endpoint()?, settings.proxy_jump.clone());
        // The next hop's config may run a program, which a refused destination must not cause.
        gate.grant.judge_endpoint(&endpoint)?;
        let host_keys =
            if settings.strict_because.is_some() { HostKeys::Strict } else { host_keys };
        let hop =
            Hop { endpoint, host_keys, settings, key_file: None, password: None, passphrase: None };
        hops.insert(0, hop);
        let Some(before) = before else { return Ok(hops) };
        let (earlier, last) = before
            .rsplit_once(',')
            .map_or((None, &*before), |(earlier, last)| (Some(earlier), last));
        destination = Destination::parse(last, destination.is_from_call && jumps.is_some())?;
        jumps = earlier.map(str::to_owned);
    }
    Err(Error::Limit(format!("a route may have {MAX_HOPS} hops; do the jump hosts form a loop?")))
}
