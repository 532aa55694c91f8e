//! The flags that every command takes, and the host that they describe.

pub mod effects;

use std::ffi::OsString;
use std::path::{Path, PathBuf, absolute};

use anyhow::{Context, Result, anyhow, ensure};
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, FromArgMatches};
use etcetera::base_strategy::{BaseStrategy, choose_native_strategy};
use toolcell_admin::clients::ServerOption;
use toolcell_admin::install::Given;
use toolcell_admin::{Installation, Setup};
use toolcell_core::{BuiltIn, ClientSession, GUARD_VARIABLE, Locations, Options, Page};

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
    /// The values that the command line and the environment give to these flags.
    #[arg(skip)]
    pub given: Vec<Given>,
}

impl Globals {
    /// Records each value that is not a default, as it was written.
    pub fn note_given(&mut self, matches: &ArgMatches) {
        for option in ServerOption::ALL {
            let id = option.name.trim_start_matches('-').replace('-', "_");
            let is_typed = match matches.value_source(&id) {
                Some(ValueSource::CommandLine) => true,
                Some(ValueSource::EnvVariable) => false,
                _ => continue,
            };
            let values = matches.get_raw(&id).into_iter().flatten();
            self.given.extend(values.map(|value| Given { option, value: value.into(), is_typed }));
        }
    }

    /// Where the host's own files are.
    pub fn locations(&self) -> Result<Locations> {
        self.locations_under(std::env::var_os("TOOLCELL_HOME"))
    }

    /// Where they are for a given value of `TOOLCELL_HOME`.
    fn locations_under(&self, own: Option<OsString>) -> Result<Locations> {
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
        Ok(self.setup(self.locations()?).open(client).await?)
    }

    /// This toolcell, for the commands that compare it with what clients would start.
    pub fn installation(&self) -> Result<Installation> {
        Ok(Installation { own: self.setup(self.locations()?), read_options })
    }

    fn setup(&self, locations: Locations) -> Setup {
        let options = Options {
            locations,
            workspace: self.workspace.clone(),
            session_id: self.session_id.clone(),
            fallback_encoding: self.fallback_encoding.clone().filter(|label| !label.is_empty()),
            built_ins: BUILT_INS,
            built_in_registry: BUILT_IN_REGISTRY,
            manual: MANUAL,
            structured: self.structured,
            guards_toolbox: std::env::var_os(GUARD_VARIABLE).is_some_and(|it| !it.is_empty()),
        };
        Setup { options, profile: self.profile.clone() }
    }
}

/// Reads the options in a client's entry as the server that it starts would.
fn read_options(words: Vec<String>, home: Option<&str>) -> toolcell_admin::Result<Setup> {
    let command = Globals::augment_args(clap::Command::new("toolcell").no_binary_name(true));
    let globals = command.try_get_matches_from(words).and_then(|it| Globals::from_arg_matches(&it));
    let globals = globals.map_err(|error| {
        // The lines after the first are about how to use this process's own command line.
        let message = error.to_string();
        toolcell_admin::Error::Usage(message.lines().next().unwrap_or_default().to_owned())
    })?;
    let locations = globals.locations_under(home.map(Into::into));
    Ok(globals
        .setup(locations.map_err(|error| toolcell_admin::Error::Usage(format!("{error:#}")))?))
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
