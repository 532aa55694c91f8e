//! Reads a client's settings file, and replaces it in one step.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::approvals::POLICY_FILE;
use super::error::{Result, SettingsError};
use super::preview;
use super::settings::{self, Settings};

const BOM: &str = "\u{FEFF}";

pub struct SettingsFile {
    /// As the client knows it; it may be a link.
    pub path: PathBuf,
    pub settings: Box<dyn Settings>,
    /// What was on disk, if anything was.
    saved: Option<String>,
    /// What `settings` gave before any change.
    unchanged: String,
}

fn read(path: &Path) -> Result<Option<String>> {
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(error.into()),
        Ok(found) if !found.is_file() => return Err(SettingsError::NotAFile),
        Ok(_) => {}
    }
    let text = String::from_utf8(fs::read(path)?).ok().filter(|text| !text.contains('\0'));
    text.map(Some).ok_or(SettingsError::NotUtf8)
}

fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "toml")
}

impl SettingsFile {
    /// A file that does not exist has no settings.
    pub fn open(path: &Path) -> Result<Self> {
        let saved = read(path)?;
        let text = saved.as_deref().unwrap_or_default();
        let settings = settings::parse(text.strip_prefix(BOM).unwrap_or(text), is_toml(path))?;
        Ok(Self { path: path.to_owned(), unchanged: settings.text(), settings, saved })
    }

    pub fn is_changed(&self) -> bool {
        self.settings.text() != self.unchanged
    }

    /// The settings that saving would remove and add.
    pub fn preview(&self) -> Result<String> {
        let is_toml = is_toml(&self.path);
        let old = settings::parse(&self.unchanged, is_toml)?.values();
        preview::changes(&old, &self.settings.values(), is_toml)
    }

    pub fn save(&self) -> Result<()> {
        let target = toolcell_fs::real_path(&self.path);
        if self.path.ends_with(POLICY_FILE) && self.settings.values() == json!({ "rule": [] }) {
            return Ok(fs::remove_file(target)?);
        }
        let directory = target.parent().ok_or(SettingsError::NotAFile)?;
        fs::create_dir_all(directory)?;
        let mut new = tempfile::Builder::new().prefix(".toolcell-").tempfile_in(directory)?;
        new.write_all(self.contents().as_bytes())?;
        if let Ok(old) = fs::metadata(&target) {
            if old.permissions().readonly() {
                return Err(SettingsError::ReadOnly);
            }
            // Under `sudo`, the user must still own their settings.
            toolcell_fs::keep_owner(new.as_file(), &old);
            new.as_file().set_permissions(old.permissions())?;
        }
        new.as_file().sync_all()?;
        // A running client rewrites its own settings.
        if read(&target)? != self.saved {
            return Err(SettingsError::Changed);
        }
        new.persist(&target).map_err(|error| error.error)?;
        Ok(())
    }

    /// The new text, with the old one's byte order mark and each kept line's own line end.
    fn contents(&self) -> String {
        let saved = self.saved.as_deref().unwrap_or_default();
        let (bom, saved) = saved.strip_prefix(BOM).map_or(("", saved), |rest| (BOM, rest));
        let text = self.settings.text();
        let usual = if saved.matches("\r\n").count() * 2 > saved.matches('\n').count() {
            "\r\n"
        } else {
            "\n"
        };
        let whole: Vec<&str> = saved.split_inclusive('\n').collect();
        let (old, new): (Vec<&str>, Vec<&str>) = (saved.lines().collect(), text.lines().collect());
        let mut contents = bom.to_owned();
        for change in similar::capture_diff_slices(similar::Algorithm::Myers, &old, &new) {
            let is_kept = change.tag() == similar::DiffTag::Equal;
            for (offset, line) in new[change.new_range()].iter().enumerate() {
                let kept = is_kept.then(|| whole[change.old_range().start + offset]);
                match kept.filter(|kept| kept.ends_with('\n')) {
                    Some(kept) => contents.push_str(kept),
                    None => contents.extend([line, usual]),
                }
            }
        }
        if !saved.is_empty() && !saved.ends_with('\n') {
            contents.truncate(contents.trim_end_matches(['\r', '\n']).len());
        }
        contents
    }
}
