//! toolcell's entry in one client's settings, and the tools that the client runs without asking.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::settings::Settings;
use super::{Launch, SettingsError, SettingsFile};
use crate::{Error, Result};

const SERVER: &str = "toolcell";

/// Where a client records that a tool needs no approval.
pub enum Approvals {
    /// In a list that holds each tool's name after a prefix.
    List { file: PathBuf, keys: &'static [&'static str], prefix: &'static str, may_create: bool },
    /// In a table for each tool, inside the server's entry.
    PerTool,
    /// In no file that is meant to be edited.
    InTheApplication,
}

pub struct Registration {
    /// The file that lists the servers.
    pub file: PathBuf,
    /// The key under which it does.
    pub table: &'static str,
    /// Whether an entry says `"type": "stdio"`.
    pub names_transport: bool,
    pub approvals: Approvals,
}

/// Changes to some files. None is saved unless all could be read.
#[derive(Default)]
pub struct Edit {
    files: Vec<SettingsFile>,
}

/// A change to one of a client's files, which has not been saved yet.
#[derive(Serialize)]
pub struct Change {
    /// The file.
    pub path: String,
    /// The settings that go, after a `-`, and those that come, after a `+`. It shows no secret.
    pub preview: String,
    #[serde(skip)]
    file: SettingsFile,
}

impl Change {
    /// Replaces the file in one step.
    pub fn save(&self) -> Result<()> {
        self.file.save().map_err(Error::left_alone(&self.file.path))
    }
}

impl Edit {
    /// One change for each file that would differ.
    pub fn changes(self) -> Result<Vec<Change>> {
        let describe = |file: SettingsFile| {
            let preview = file.preview().map_err(Error::left_alone(&file.path))?;
            Ok(Change { path: file.path.display().to_string(), preview, file })
        };
        self.files.into_iter().filter(SettingsFile::is_changed).map(describe).collect()
    }

    fn with<T>(
        &mut self,
        path: &Path,
        work: impl FnOnce(&mut (dyn Settings + 'static)) -> Result<T, SettingsError>,
    ) -> Result<T> {
        let open_and_work = || {
            let index =
                self.files.iter().position(|file| file.path == path).unwrap_or(self.files.len());
            if index == self.files.len() {
                self.files.push(SettingsFile::open(path)?);
            }
            work(&mut *self.files[index].settings)
        };
        open_and_work().map_err(Error::left_alone(path))
    }
}

impl Registration {
    /// Sets the keys that start the server, and keeps any others that the user has added to its entry.
    pub fn add(&self, launch: &Launch) -> Result<Edit> {
        let mut edit = Edit::default();
        edit.with(&self.file, |settings| {
            let key = |name| [self.table, SERVER, name];
            for address in ["url", "serverUrl", "httpUrl"] {
                if settings.get(&key(address))?.is_some() {
                    return Err(SettingsError::AtUrl);
                }
            }
            if self.names_transport {
                settings.set(&key("type"), &"stdio".into())?;
            }
            settings.set(&key("command"), &launch.command.as_str().into())?;
            settings.set(&key("args"), &launch.words().into())?;
            let home = [self.table, SERVER, "env", "TOOLCELL_HOME"];
            match launch.toolcell_home.as_deref() {
                Some(directory) => settings.set(&home, &directory.into())?,
                None if settings.get(&home)?.is_some() => {
                    settings.remove(&home);
                    settings.prune(&home[..3]);
                }
                None => {}
            }
            Ok(())
        })?;
        Ok(edit)
    }

    /// Lets the client run these tools without asking, if it takes approvals.
    pub fn approve(&self, edit: &mut Edit, tools: &[String]) -> Result<()> {
        match &self.approvals {
            Approvals::List { file, keys, prefix, .. } => edit.with(file, |settings| {
                let entries: Vec<_> = tools.iter().map(|tool| format!("{prefix}{tool}")).collect();
                settings.extend(keys, &entries)
            }),
            Approvals::PerTool => edit.with(&self.file, |settings| {
                for tool in tools {
                    let keys = [self.table, SERVER, "tools", tool, "approval_mode"];
                    // A mode that the user chose stands.
                    if settings.get(&keys)?.is_none() {
                        settings.put(&keys, &"approve".into());
                    }
                }
                Ok(())
            }),
            Approvals::InTheApplication => Ok(()),
        }
    }

    /// Removes the entry, and the approvals that another server could inherit by taking its name.
    pub fn remove(&self) -> Result<Edit> {
        let mut edit = Edit::default();
        edit.with(&self.file, |settings| {
            let keys = [self.table, SERVER];
            // JSON can hold a key twice.
            while settings.get(&keys)?.is_some() {
                settings.remove(&keys);
                settings.prune(&keys[..1]);
            }
            Ok(())
        })?;
        if let Approvals::List { file, keys, prefix, may_create } = &self.approvals {
            edit.with(file, |settings| {
                if settings.list(keys)?.iter().flatten().any(|entry| entry.starts_with(prefix)) {
                    settings.remove_entries(keys, &|entry| entry.starts_with(prefix));
                    if *may_create {
                        settings.prune(keys);
                    }
                }
                Ok(())
            })?;
        }
        Ok(edit)
    }

    /// How the client starts the server now, if it does.
    pub fn launch(&self) -> Result<Option<Launch>, SettingsError> {
        let settings = SettingsFile::open(&self.file)?.settings;
        let text = |keys: &[&str]| -> Result<Option<String>, SettingsError> {
            Ok(settings.get(keys)?.as_ref().and_then(Value::as_str).map(str::to_owned))
        };
        let keys = [self.table, SERVER, "args"];
        let (command, words) = (text(&[self.table, SERVER, "command"])?, settings.list(&keys)?);
        if command.is_none() && words.is_none() {
            return Ok(None);
        }
        let given = settings.get(&keys)?.and_then(|list| list.as_array().map(Vec::len));
        if given != words.as_ref().map(Vec::len) {
            return Err(SettingsError::ArgumentNotText);
        }
        Ok(Some(Launch {
            toolcell_home: text(&[self.table, SERVER, "env", "TOOLCELL_HOME"])?,
            profile_variable: text(&[self.table, SERVER, "env", "TOOLCELL_PROFILE"])?,
            ..Launch::parse(command.unwrap_or_default(), &words.unwrap_or_default())?
        }))
    }

    /// Whether the client's files can hold approvals.
    pub fn takes_approvals(&self) -> Result<bool> {
        match &self.approvals {
            Approvals::List { may_create: false, file, keys, .. } => {
                let list = SettingsFile::open(file).and_then(|file| file.settings.list(keys));
                Ok(list.map_err(Error::left_alone(file))?.is_some())
            }
            Approvals::InTheApplication => Ok(false),
            _ => Ok(true),
        }
    }

    /// The tools that the client runs without asking, and the file that says so.
    pub fn approved(&self) -> Result<(Vec<String>, &Path), SettingsError> {
        match &self.approvals {
            Approvals::List { file, keys, prefix, .. } => {
                let entries = SettingsFile::open(file)?.settings.list(keys)?.unwrap_or_default();
                Ok((
                    entries
                        .iter()
                        .filter_map(|entry| entry.strip_prefix(prefix))
                        .map(str::to_owned)
                        .collect(),
                    file,
                ))
            }
            Approvals::PerTool => {
                let tools =
                    SettingsFile::open(&self.file)?.settings.get(&[self.table, SERVER, "tools"])?;
                let tools = tools.iter().filter_map(Value::as_object).flatten();
                let approved = tools.filter(|(_, table)| table["approval_mode"] == "approve");
                Ok((approved.map(|(name, _)| name.clone()).collect(), &self.file))
            }
            Approvals::InTheApplication => Ok((Vec::new(), &self.file)),
        }
    }
}
