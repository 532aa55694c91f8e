//! One revision of a plugin: its bytes, its compiled form and what it says of itself.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;

use crate::cache::Cache;
use crate::compiled::{Compiled, Exports, run_describe};
use crate::compiler;
use crate::engine::Engines;
use crate::failure::LoadError;
use crate::invocation::Origin;

/// One plugin cannot take every thread, so its further calls wait.
const CALLS_AT_ONCE: usize = 32;

/// One revision of a plugin. A running call keeps its revision alive.
pub struct Plugin {
    /// Its name and digest.
    pub origin: Arc<Origin>,
    pub(crate) turns: Semaphore,
    bytes: Cow<'static, [u8]>,
    compiled: tokio::sync::Mutex<Option<Arc<Compiled>>>,
}

/// What a component is, as far as can be told without calling a tool.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Description {
    /// The manifest's JSON: the plugin's own, or one derived from a plain component's exports.
    pub manifest: String,
    /// The interfaces that it imports.
    pub imports: Vec<String>,
    /// The exports of a plain component that cannot be tools, each with the reason.
    pub left_out: Vec<String>,
}

impl Plugin {
    /// A plugin that is embedded in the binary, with the digest that the build took.
    pub fn built_in(name: &str, bytes: &'static [u8], digest: &str) -> Self {
        let (name, digest) = (name.to_owned(), digest.to_owned());
        Self::new(Origin { name, digest, is_custom: false }, bytes.into())
    }

    /// A plugin from a file, which has been read this once.
    pub fn custom(name: &str, bytes: Vec<u8>) -> Self {
        let (name, digest) = (name.to_owned(), hex::encode(Sha256::digest(&bytes)));
        Self::new(Origin { name, digest, is_custom: true }, bytes.into())
    }

    fn new(origin: Origin, bytes: Cow<'static, [u8]>) -> Self {
        let turns = Semaphore::new(CALLS_AT_ONCE);
        Self { origin: origin.into(), turns, bytes, compiled: Default::default() }
    }

    /// The component.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Frees the compiled form. The next call loads it from the cache again.
    pub fn unload(&self) {
        if let Ok(mut compiled) = self.compiled.try_lock() {
            *compiled = None;
        }
    }

    fn check_header(&self) -> Result<(), LoadError> {
        let fault = match self.bytes.split_first_chunk::<8>() {
            Some(([0, b'a', b's', b'm', _, _, 1, 0], _)) => return Ok(()),
            Some(([0, b'a', b's', b'm', ..], _)) => {
                "it is a core WebAssembly module, not a component. Build it with `toolcell plugin build` \
                 or for wasm32-wasip2, or wrap it with `wasm-tools component new`"
            }
            None => "it is empty, or not all written yet",
            Some(_) => "it is not a WebAssembly binary",
        };
        Err(LoadError(fault.to_owned()))
    }
}

/// Turns plugins into code that can run, through the compile cache.
pub(crate) struct Loader {
    pub engines: Engines,
    pub cache: Cache,
}

impl Loader {
    pub fn has_code(&self, plugin: &Plugin) -> bool {
        self.code_name(plugin).is_ok_and(|name| self.cache.has(&name))
    }

    /// What a plugin said of itself before, without compiling or running anything.
    pub fn known_description(&self, plugin: &Plugin) -> Option<Description> {
        serde_json::from_slice(&self.cache.get(&description_name(plugin))?).ok()
    }

    /// Asks a plugin to describe itself, unless its answer is in the cache.
    pub async fn describe(self: &Arc<Self>, plugin: &Plugin) -> Result<Description, LoadError> {
        if let Some(known) = self.known_description(plugin) {
            return Ok(known);
        }
        let compiled = self.compiled(plugin).await?;
        let (manifest, left_out) = match &compiled.usual.exports {
            Exports::Tools { .. } => (run_describe(&compiled).await?, Vec::new()),
            Exports::Plain(functions) => (functions.manifest(), functions.left_out.clone()),
        };
        let description =
            Description { manifest, imports: compiled.usual.imports.clone(), left_out };
        if let Ok(json) = serde_json::to_vec(&description) {
            self.cache.put(&description_name(plugin), &json);
        }
        Ok(description)
    }

    pub(crate) async fn compiled(
        self: &Arc<Self>,
        plugin: &Plugin,
    ) -> Result<Arc<Compiled>, LoadError> {
        let mut slot = plugin.compiled.lock().await;
        if let Some(compiled) = &*slot {
            return Ok(compiled.clone());
        }
        plugin.check_header()?;
        let name = self.code_name(plugin)?;
        let mut compiled = self.load(&name, None).await?;
        if compiled.is_none() {
            let _claim = self.cache.claim(&name).await;
            compiled = self.load(&name, None).await?;
            if compiled.is_none() {
                let code = compiler::compile(&plugin.bytes).await.map_err(LoadError)?;
                compiled = self.load(&name, Some(code)).await?;
            }
        }
        let compiled =
            compiled.ok_or_else(|| LoadError("its compiled code does not load".to_owned()))?;
        Ok(slot.insert(compiled.into()).clone())
    }

    /// Links native code that is fresh, and is then cached, or else comes from the cache.
    async fn load(
        self: &Arc<Self>,
        name: &str,
        fresh: Option<Vec<u8>>,
    ) -> Result<Option<Compiled>, LoadError> {
        let (loader, name) = (self.clone(), name.to_owned());
        let load = move || {
            let fresh = fresh.inspect(|code| loader.cache.put(&name, code));
            let Some(code) = fresh.or_else(|| loader.cache.get(&name)) else { return Ok(None) };
            // SAFETY: this is what our own compiler made. It came straight from that child, or passed
            // its checksum in a directory that no grant can write.
            unsafe { Compiled::load(&loader.engines, &code) }
        };
        tokio::task::spawn_blocking(load).await.map_err(|panic| LoadError(panic.to_string()))?
    }

    fn code_name(&self, plugin: &Plugin) -> Result<String, LoadError> {
        let mut settings = DefaultHasher::new();
        self.engines.on_demand()?.wasm.precompile_compatibility_hash().hash(&mut settings);
        Ok(format!("{}-{:016x}.code", plugin.origin.digest, settings.finish()))
    }
}

/// A plain component's manifest is derived by the host, so it belongs to the host's version too.
fn description_name(plugin: &Plugin) -> String {
    format!("{}-{}.json", plugin.origin.digest, env!("CARGO_PKG_VERSION"))
}
