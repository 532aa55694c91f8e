//! The flags that every command takes, and the host that they describe.

pub mod effects;

use std::ffi::OsString;
use std::path::{Path, PathBuf, absolute};

use anyhow::{Context, Result, anyhow, ensure};
use clap::parser::ValueSource;
use clap::{ArgMatches, Args};
use etcetera::base_strategy::{BaseStrategy, choose_native_strategy};
use toolcell_core::{BuiltIn, ClientKind, ClientSession, Host, Locations, Options, Page};

pub static BUILT_INS: &[BuiltIn] = include!(concat!(env!("OUT_DIR"), "/built_ins.rs"));
static MANUAL: &[Page] = include!(concat!(env!("OUT_DIR"), "/manual.rs"));
pub const BUILT_IN_REGISTRY: &str = include_str!("../../../registry.toml");

#[derive(Args, Clone)]
#[command(next_help_heading = "Options of every command")]
pub struct Globals {
    /// The project directory [default: the client's first root, else the current directory]
    #[arg(long, global = true, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// A further directory that tools may use like the workspace; may be repeated
    #[arg(long, global = true, value_name = "DIR")]
    pub add_dir: Vec<PathBuf>,
    /// Which tools exist, such as `coding` or `core+ssh` [default: the registry's, `core`]
    #[arg(long, global = true, env = "TOOLCELL_PROFILE", value_name = "P")]
    pub profile: Option<String>,
    /// The user's registry [default: registry.toml in the config directory]
    #[arg(long, global = true, value_name = "FILE")]
    pub registry: Option<PathBuf>,
    /// A file that can only take authority away; may be repeated
    #[arg(long, global = true, value_name = "FILE")]
    pub ceiling: Vec<PathBuf>,
    /// The custom-tool directory [default: tools/ in the config directory]
    #[arg(long, global = true, value_name = "DIR")]
    pub tools_dir: Option<PathBuf>,
    /// Keeps a separate undo history
    #[arg(long, global = true, value_name = "ID", default_value = "default")]
    pub session_id: String,
    /// The encoding to try first for files that are not UTF-8, such as `shift_jis`
    #[arg(long, global = true, env = "TOOLCELL_FALLBACK_ENCODING", value_name = "ENC")]
    pub fallback_encoding: Option<String>,
    /// Also give results as JSON, for programs
    #[arg(long, global = true)]
    pub structured: bool,
    /// The flags that stand on the command line, without their dashes.
    #[arg(skip)]
    pub typed: Vec<String>,
}

impl Globals {
    /// Records which flags were typed, as opposed to being defaults or coming from the environment.
    pub fn note_typed(&mut self, matches: &ArgMatches) {
        let flags = Self::augment_args(clap::Command::new(""));
        let typed = flags.get_arguments().filter(|flag| {
            matches.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine)
        });
        self.typed = typed.filter_map(|flag| flag.get_long().map(str::to_owned)).collect();
    }

    /// Where the host's own files are.
    pub fn locations(&self) -> Result<Locations> {
        self.locations_under(std::env::var_os("TOOLCELL_HOME"))
    }

    /// Where they are for a given value of `TOOLCELL_HOME`.
    pub fn locations_under(&self, own: Option<OsString>) -> Result<Locations> {
        let usual = choose_native_strategy().ok().map(|base| {
            let state = base.state_dir().map(|state| state.join("toolcell"));
            let state = state.unwrap_or_else(|| base.data_dir().join("toolcell/state"));
            [base.config_dir().join("toolcell"), state, base.cache_dir().join("toolcell")]
        });
        let own = own.filter(|home| !home.is_empty()).map(absolute).transpose()?;
        let own = own.map(|home| [home.clone(), home.join("state"), home.join("cache")]);
        let [config, state, cache] =
            own.or(usual.clone()).context("there is no home directory; set TOOLCELL_HOME")?;
        let named_or = |named: &Option<PathBuf>, name| {
            named.as_ref().map_or_else(|| Ok(config.join(name)), absolute)
        };
        Ok(Locations {
            home: etcetera::home_dir().ok(),
            registry: named_or(&self.registry, "registry.toml")?,
            registry_is_named: self.registry.is_some(),
            ceilings: self.ceiling.iter().map(absolute).collect::<Result<_, _>>()?,
            tools: named_or(&self.tools_dir, "tools")?,
            others: usual.into_iter().flatten().collect(),
            added: self.add_dir.iter().map(|path| added_directory(path)).collect::<Result<_>>()?,
            config,
            state,
            cache,
        })
    }

    /// Opens the host, for one client under the chosen profile.
    pub async fn session(&self, client: &str) -> Result<ClientSession> {
        self.session_at(self.locations()?, client).await
    }

    /// The same, with the host's own files elsewhere.
    pub async fn session_at(&self, locations: Locations, client: &str) -> Result<ClientSession> {
        let host = Host::open(Options {
            locations,
            workspace: self.workspace.clone(),
            session_id: self.session_id.clone(),
            fallback_encoding: self.fallback_encoding.clone().filter(|label| !label.is_empty()),
            built_ins: BUILT_INS,
            built_in_registry: BUILT_IN_REGISTRY,
            manual: MANUAL,
            structured: self.structured,
        })?;
        let kind = if client == "stdio" { ClientKind::Stdio } else { ClientKind::CommandLine };
        Ok(ClientSession::open(&host, client, kind, self.profile.as_deref()).await?)
    }
}

/// An `--add-dir` as a registry would spell it.
fn added_directory(path: &Path) -> Result<String> {
    let (flag, real) =
        (format!("--add-dir {}", path.display()), toolcell_fs::real_path(&absolute(path)?));
    ensure!(real.is_dir(), "{flag} is not a directory");
    let entry = real.to_str().with_context(|| format!("{flag} has a path that is not UTF-8"))?;
    toolcell_policy::Places::check(entry).map_err(|fault| anyhow!("{flag}: {fault}"))?;
    Ok(entry.to_owned())
}
