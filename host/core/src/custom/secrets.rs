//! Keeps a secret with the component that it was given to.
//!
//! All that a component says of itself is its own word, so only its digest tells it from another. A
//! plugin that has secrets and no pin is therefore held to the first file that was served with them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;
use sha2::{Digest, Sha256};
use toolcell_policy::{Grant, Profile, Registry, Setting, ToolId};

use crate::Loaded;

/// A name in `settings` that ends in one of these is taken to hold a credential.
const CREDENTIALS: [&str; 11] = [
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "credentials",
    "authorization",
    "apikey",
    "accesskey",
    "privatekey",
    "secretkey",
];

/// Whether a setting lends a tool a secret, or hands it one.
pub fn holds_secret(setting: &Setting) -> bool {
    match setting.key.name {
        "net.secrets" => setting.entries().next().is_some(),
        "settings" => has_credential(&setting.written()),
        _ => false,
    }
}

fn has_credential(settings: &Value) -> bool {
    let is_credential = |name: &str| {
        let name = name.to_lowercase().replace(['_', '-'], "");
        name == "key" || CREDENTIALS.iter().any(|end| name.ends_with(end))
    };
    match settings {
        Value::Object(table) => table
            .iter()
            .any(|(name, value)| value.is_string() && is_credential(name) || has_credential(value)),
        Value::Array(entries) => entries.iter().any(has_credential),
        _ => false,
    }
}

/// A custom tool's grant without a profile, and under each profile, wherever the registry binds the
/// tool to `plugin`.
pub fn bound_grants(registry: &Registry, plugin: &str, tool: &str) -> Vec<Grant> {
    let named = registry.profile_names().into_iter();
    let named = named.filter_map(|name| registry.profile(Some(name)).ok());
    let is_bound = |profile: &Profile| {
        registry.bound_plugin(profile, tool).is_some_and(|bound| bound.binds(plugin))
    };
    let id = ToolId { name: tool, custom_plugin: Some(plugin) };
    let profiles = [Profile::none()].into_iter().chain(named).filter(is_bound);
    profiles.map(|profile| registry.grant(&profile, id)).collect()
}

/// Which component has had each plugin's secrets.
#[derive(Default)]
pub(super) struct Holders {
    /// Where that is recorded.
    directory: Option<PathBuf>,
}

impl Holders {
    pub fn new(state: &Path) -> Self {
        Self { directory: Some(state.join("plugins")) }
    }

    /// Refuses a component that would get the secrets of another. It has passed its pin, if it has one.
    pub fn check(&self, registry: &Registry, loaded: &Loaded) -> Result<(), String> {
        let (name, digest) = (loaded.provider.name(), loaded.provider.digest());
        let Some(directory) = &self.directory else { return Ok(()) };
        // Two registries may each have a plugin of this name.
        let of_registry = hex::encode(&Sha256::digest(registry.user_file.as_bytes())[..8]);
        let record = directory.join(format!("{name}.{of_registry}.holder"));
        let holder = match std::fs::read(&record) {
            Ok(holder) if holder == digest.as_bytes() => return Ok(()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            other => Some(other),
        };
        let tools = loaded.manifest.tools.iter();
        let mut grants = tools.flat_map(|tool| bound_grants(registry, name, &tool.name));
        let has_secret = |grant: Grant| {
            crate::KEYS.all().filter_map(|key| grant.own().setting(key)).any(holds_secret)
        };
        if !grants.any(has_secret) {
            return Ok(());
        }
        let save =
            || toolcell_fs::replace_private(&record, |file| file.write_all(digest.as_bytes()));
        if registry.plugin_rule(name).sha256.is_some() {
            // The pin decides, and the record only matters if the pin is taken out later.
            drop(save());
            return Ok(());
        }
        let fault = match holder {
            Some(Ok(_)) => "they were given to another file of this name".to_owned(),
            Some(Err(error)) => format!("{} cannot be read ({error})", record.display()),
            None => match save() {
                Ok(()) => return Ok(()),
                Err(error) => format!("{} cannot be written ({error})", record.display()),
            },
        };
        Err(format!(
            "its grant has secrets, and {fault}. If this file may use them, run \
             `toolcell plugin install --keep-grant` on it"
        ))
    }
}
