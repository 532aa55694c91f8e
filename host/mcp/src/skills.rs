//! The workspace's agent skills, for the MCP skills extension.
//!
//! Nothing is cached, and every byte comes through the fs gate: a skill shows no more than `read` would.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rmcp::model::{
    DIRECTORY_MIME_TYPE, Resource, ResourceContents, SKILL_MD, Skill, SkillFrontmatter,
    SkillResource, SkillResources,
};
use toolcell_fs::{Kind, Transaction};

use toolcell_core::ClientSession;

/// Where skills are looked for. Of two with one name, the earlier is served.
const ROOTS: [&str; 4] = ["skills", ".agents/skills", ".claude/skills", ".github/skills"];
pub(crate) const SCHEME: &str = "skill://";

/// What the extension has every client accept.
const MAX_FILES: usize = 512;
const MAX_BYTES: u64 = 16 << 20;
/// How far below a root a skill's folder may be.
const MAX_DEPTH: usize = 3;
/// How many folders are looked at below each root.
const MAX_DIRECTORIES: usize = 2000;

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

fn uri(path: &str) -> String {
    format!("{SCHEME}{}", utf8_percent_encode(path, ESCAPED))
}

/// A folder that holds a `SKILL.md`.
struct Folder {
    root: &'static str,
    /// From the root, which is also the start of its URIs.
    path: String,
}

impl Folder {
    fn locate(&self, file: &str) -> String {
        format!("{}/{}/{file}", self.root, self.path)
    }

    fn uri(&self, file: &str) -> String {
        uri(&format!("{}/{file}", self.path))
    }
}

/// A folder that cannot be served as a skill.
pub struct SkippedSkill {
    /// Its `SKILL.md`, from the workspace.
    pub file: String,
    /// What is wrong with it.
    pub reason: String,
}

/// One look at the skills.
pub(crate) struct Skills {
    files: Transaction,
    folders: Vec<Folder>,
}

/// How many skills a client is served, and the folders that it is not.
pub fn check_skills(session: &ClientSession) -> Result<(usize, Vec<SkippedSkill>), String> {
    let (skills, skipped) = Skills::of(session, toolcell_core::Whereabouts::default())?.list();
    Ok((skills.len(), skipped))
}

impl Skills {
    /// The skills, seen with the grant of `read`.
    pub fn of(session: &ClientSession, root: toolcell_core::Whereabouts) -> Result<Self, String> {
        let files = session.files_of("read", root)?;
        Ok(Self::find(
            files.ok_or("Skills are served only where `read` may run without approval.")?,
        ))
    }

    fn find(files: Transaction) -> Self {
        let mut skills = Self { files, folders: Vec::new() };
        let mut seen = HashSet::new();
        for root in ROOTS {
            let mut pending = vec![(String::new(), 0)];
            for _ in 0..MAX_DIRECTORIES {
                let Some((path, depth)) = pending.pop() else { break };
                let directory = format!("{root}/{path}");
                if !skills.is_new(&directory, &mut seen) {
                    continue;
                }
                let children = skills.children(&directory);
                if depth > 0
                    && children.iter().any(|(name, kind)| name == SKILL_MD && *kind == Kind::File)
                {
                    skills.add(Folder { root, path: path.trim_end_matches('/').to_owned() });
                } else if depth < MAX_DEPTH {
                    let below = children.iter().rev().filter(|(_, kind)| *kind == Kind::Directory);
                    pending.extend(below.map(|(name, _)| (format!("{path}{name}/"), depth + 1)));
                }
            }
        }
        skills
    }

    /// Links can make a tree endless, so each directory is entered once.
    fn is_new(&self, directory: &str, seen: &mut HashSet<String>) -> bool {
        self.files.resolve(directory).is_ok_and(|real| seen.insert(real))
    }

    /// No URI may belong to two skills.
    fn add(&mut self, new: Folder) {
        let holds = |outer: &Folder, inner: &Folder| inner.uri("").starts_with(&outer.uri(""));
        if !self.folders.iter().any(|old| holds(old, &new) || holds(&new, old)) {
            self.folders.push(new);
        }
    }

    /// What the gate shows in a directory, with links followed and dot files left out.
    fn children(&self, directory: &str) -> Vec<(String, Kind)> {
        let entries = self.files.read_directory(directory).unwrap_or_default().into_iter();
        let kind = |name: &str, kind| match kind {
            Kind::Symlink => {
                self.files.stat(&format!("{directory}/{name}"), true).ok().map(|found| found.kind)
            }
            other => Some(other),
        };
        let visible = entries.filter(|entry| !entry.path.starts_with('.'));
        visible
            .filter_map(|entry| kind(&entry.path, entry.kind).map(|kind| (entry.path, kind)))
            .collect()
    }

    fn bytes(&self, folder: &Folder, file: &str, room: u64) -> Result<Vec<u8>, String> {
        let open = self.files.open(&folder.locate(file)).map_err(|error| error.to_string())?;
        if open.size() > room {
            return Err(format!("a skill holds at most {} MiB", MAX_BYTES >> 20));
        }
        open.read_at(0, open.size() as usize).map_err(|error| error.to_string())
    }

    /// The skill with only its `SKILL.md` read.
    fn heading(&self, folder: &Folder) -> Result<Skill, String> {
        let frontmatter = frontmatter(&self.bytes(folder, SKILL_MD, MAX_BYTES)?)?;
        let skill = Skill::new(folder.uri(SKILL_MD), frontmatter, SkillResources::Dynamic);
        skill.validate().map_err(|error| error.to_string())?;
        Ok(skill)
    }

    /// The skill with the digest of each of its files.
    fn manifest(&self, folder: &Folder) -> Result<Skill, String> {
        let mut skill = self.heading(folder)?;
        let (mut resources, mut room, mut directories) = (Vec::new(), MAX_BYTES, 0);
        let (mut pending, mut seen) = (vec![String::new()], HashSet::new());
        while let Some(directory) = pending.pop() {
            if !self.is_new(&folder.locate(&directory), &mut seen) {
                return Err(format!("{directory} links to a folder that the skill already holds"));
            }
            for (name, kind) in self.children(&folder.locate(&directory)) {
                let file = format!("{directory}{name}");
                if kind == Kind::Directory {
                    directories += 1;
                    pending.push(format!("{file}/"));
                } else if kind == Kind::File {
                    let bytes = self.bytes(folder, &file, room)?;
                    room -= bytes.len() as u64;
                    resources.push(SkillResource::from_bytes(folder.uri(&file), &bytes));
                }
                if resources.len().max(directories) > MAX_FILES {
                    return Err(format!(
                        "a skill holds at most {MAX_FILES} files, and as many folders"
                    ));
                }
            }
        }
        skill.resources = SkillResources::Files(resources);
        skill.validate().map_err(|error| error.to_string())?;
        Ok(skill)
    }

    /// Every skill. A faulty one costs the others nothing.
    pub fn list(&self) -> (Vec<Skill>, Vec<SkippedSkill>) {
        let (mut skills, mut skipped) = (Vec::new(), Vec::new());
        for folder in &self.folders {
            match self.manifest(folder) {
                Ok(skill) => skills.push(skill),
                Err(reason) => skipped.push(SkippedSkill { file: folder.locate(SKILL_MD), reason }),
            }
        }
        (skills, skipped)
    }

    /// Each `SKILL.md` as a plain resource, for clients without the extension.
    pub fn resources(&self) -> impl Iterator<Item = Resource> {
        self.folders.iter().filter_map(|folder| self.heading(folder).ok()).map(|skill| {
            let SkillFrontmatter { name, description, .. } = skill.frontmatter;
            Resource::new(skill.uri, name)
                .with_description(description)
                .with_mime_type(media_type(SKILL_MD))
        })
    }

    /// The folder that a URI is in, and the path inside it.
    fn resolve(&self, uri: &str) -> Result<(&Folder, String), String> {
        let missing =
            || format!("No skill holds {uri}. skills/list gives the skills and their files.");
        let path =
            uri.strip_prefix(SCHEME).and_then(|path| percent_decode_str(path).decode_utf8().ok());
        let path = path.ok_or_else(missing)?;
        if path.split(['/', '\\']).any(|part| part.is_empty() || part.starts_with('.')) {
            return Err(missing());
        }
        let inside = |folder: &Folder| match path.strip_prefix(&folder.path)? {
            "" => Some(String::new()),
            rest => rest.strip_prefix('/').map(str::to_owned),
        };
        self.folders.iter().find_map(|folder| Some((folder, inside(folder)?))).ok_or_else(missing)
    }

    pub fn get(&self, uri: &str) -> Result<Skill, String> {
        let skill = self.manifest(self.resolve(uri)?.0)?;
        if skill.uri == uri {
            Ok(skill)
        } else {
            Err(format!("The skill is {}, not {uri}.", skill.uri))
        }
    }

    /// A file, byte for byte, as its digest demands.
    pub fn read(&self, uri: &str) -> Result<ResourceContents, String> {
        let (folder, file) = self.resolve(uri)?;
        let contents = match String::from_utf8(self.bytes(folder, &file, MAX_BYTES)?) {
            Ok(text) if !text.contains('\0') => {
                return Ok(ResourceContents::text(text, uri).with_mime_type(media_type(&file)));
            }
            Ok(text) => text.into_bytes(),
            Err(error) => error.into_bytes(),
        };
        let media_type = Some(media_type(&file)).filter(|name| !name.starts_with("text/"));
        let blob = ResourceContents::blob(BASE64_STANDARD.encode(contents), uri);
        Ok(blob.with_mime_type(media_type.unwrap_or("application/octet-stream")))
    }

    pub fn read_directory(&self, uri: &str) -> Result<Vec<Resource>, String> {
        let (folder, inside) = self.resolve(uri)?;
        let directory = folder.locate(&inside);
        if !self.files.stat(&directory, true).is_ok_and(|found| found.kind == Kind::Directory) {
            return Err(format!("{uri} is not a directory."));
        }
        let resource = |(name, kind): (String, Kind)| {
            let media_type = match kind {
                Kind::Directory => DIRECTORY_MIME_TYPE,
                Kind::File => media_type(&name),
                _ => return None,
            };
            let uri = folder.uri(format!("{inside}/{name}").trim_start_matches('/'));
            Some(Resource::new(uri, name).with_mime_type(media_type))
        };
        Ok(self.children(&directory).into_iter().filter_map(resource).collect())
    }
}

fn media_type(file: &str) -> &'static str {
    match file.rsplit('.').next().unwrap_or_default().to_ascii_lowercase().as_str() {
        "md" => "text/markdown",
        "html" => "text/html",
        "csv" => "text/csv",
        "json" => "application/json",
        "yaml" | "yml" => "application/yaml",
        "pdf" => "application/pdf",
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        "svg" => "image/svg+xml",
        _ => "text/plain",
    }
}

fn frontmatter(bytes: &[u8]) -> Result<SkillFrontmatter, String> {
    // Clients parse the same bytes again, and only as UTF-8.
    let text = str::from_utf8(bytes).map_err(|_| "it is not UTF-8")?;
    let mut lines = text.trim_start_matches('\u{FEFF}').lines();
    let is_fence = |line: &str| line.trim_end() == "---";
    if !lines.next().is_some_and(is_fence) {
        return Err("it does not start with a `---` line and YAML front matter".to_owned());
    }
    let count = lines.clone().position(is_fence).ok_or("its front matter has no closing `---`")?;
    // The empty first line makes the parser's line numbers the file's.
    let yaml: String =
        [""].into_iter().chain(lines.take(count)).flat_map(|line| [line, "\n"]).collect();
    if yaml.len() > 64 << 10 {
        return Err("its front matter is over 64 KiB".to_owned());
    }
    let values: serde_json::Value =
        yaml_serde::from_str(&yaml).map_err(|error| format!("front matter: {error}"))?;
    let frontmatter: SkillFrontmatter =
        serde_json::from_value(values).map_err(|error| format!("front matter: {error}"))?;
    match frontmatter.description.trim().chars().count() {
        1..=1024 => Ok(frontmatter),
        _ => Err("its description must have 1 to 1,024 characters".to_owned()),
    }
}
