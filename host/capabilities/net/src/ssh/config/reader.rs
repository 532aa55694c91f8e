//! Finds the lines of the ssh config that apply to a host: `Host`, `Match` and `Include`.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use toolcell_policy::net::matches_wildcard;

use super::Files;
use super::keywords::{Role, look_up};
use super::line::{Line, words};
use super::questions::{Answers, Question, Stop};
use crate::ssh::program::Program;
use crate::ssh::target::Destination;
use crate::{Error, Result, os};

const MAX_INCLUDE_DEPTH: usize = 16;

/// Whether the lines of a block apply.
#[derive(Clone, PartialEq)]
enum Block {
    Applies,
    Skipped,
    /// It turns on a criterion that cannot be evaluated. That matters only if the block sets something.
    Unknown(String),
}

pub(super) struct Reader<'a> {
    pub files: &'a Files,
    pub destination: &'a Destination,
    pub answers: &'a Answers,
    lines: Vec<Line>,
    local_user: OnceCell<Option<String>>,
    wants_final_pass: bool,
    /// In the final pass, the name that `Host` lines are matched against.
    final_name: Option<String>,
}

/// Whether some pattern matches and no `!pattern` does.
pub(in crate::ssh) fn matches_list<'a>(
    patterns: impl Iterator<Item = &'a str> + Clone,
    text: &str,
) -> bool {
    let mut negated = patterns.clone().filter_map(|pattern| pattern.strip_prefix('!'));
    let mut plain = patterns.filter(|pattern| !pattern.starts_with('!'));
    plain.any(|pattern| matches_wildcard(pattern, text))
        && !negated.any(|pattern| matches_wildcard(pattern, text))
}

impl<'a> Reader<'a> {
    pub fn read(
        files: &'a Files,
        destination: &'a Destination,
        jumps: Option<&str>,
        answers: &'a Answers,
    ) -> Result<Self, Stop> {
        let given = [
            ("user", "user", destination.user.clone()),
            ("port", "port", destination.port.map(|port| port.to_string())),
            ("proxyjump", "jump_host", jumps.map(str::to_owned)),
        ];
        let lines = given.into_iter().filter_map(|(keyword, written, value)| {
            let (keyword, written) = (keyword.to_owned(), written.to_owned());
            Some(Line { keyword, written, values: vec![value?], place: None })
        });
        let mut reader = Self {
            files,
            destination,
            answers,
            lines: lines.collect(),
            local_user: OnceCell::new(),
            wants_final_pass: false,
            final_name: None,
        };
        reader.pass()?;
        reader.final_name = reader
            .canonical_name()?
            .or_else(|| reader.wants_final_pass.then(|| reader.host_name()));
        if reader.final_name.is_some() {
            reader.pass()?;
        }
        Ok(reader)
    }

    pub fn all(&self, keyword: &'static str) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(move |line| line.keyword == keyword)
    }

    pub fn first(&self, keyword: &'static str) -> Option<&Line> {
        self.all(keyword).next()
    }

    /// [`Line::choice`] of the line that stands, if there is one.
    pub fn choice(
        &self,
        keyword: &'static str,
        others: &[&'static str],
    ) -> Result<Option<&'static str>> {
        self.first(keyword).map(|line| line.choice(others)).transpose()
    }

    pub fn host_name(&self) -> String {
        let alias = &self.destination.host;
        let configured = || {
            let parts = self.first("hostname")?.value().split("%%");
            Some(parts.map(|part| part.replace("%h", alias)).collect::<Vec<_>>().join("%"))
        };
        self.final_name.clone().or_else(configured).unwrap_or_else(|| alias.clone()).to_lowercase()
    }

    pub fn host_key_alias(&self) -> Option<String> {
        self.first("hostkeyalias").map(|line| line.value().to_lowercase())
    }

    pub fn port(&self) -> Result<u16> {
        self.first("port").map_or(Ok(22), Line::number)
    }

    /// The `ProxyJump` or `ProxyCommand` that is in force.
    pub fn proxy(&self) -> Option<&Line> {
        self.first("proxyjump").filter(|line| !line.is("none"))
    }

    pub fn user(&self) -> Option<String> {
        self.first("user").map(|line| line.value().to_owned()).or_else(|| self.local_user())
    }

    pub fn local_user(&self) -> Option<String> {
        self.local_user.get_or_init(os::user_name).clone()
    }

    /// A command of the config, with its tokens expanded.
    pub fn program(&self, line: &Line, command: &str) -> Result<Program> {
        Ok(Program {
            command: self.expand_command(line, command)?,
            file: line.file().map(Path::to_owned).unwrap_or_default(),
            label: line.label(),
        })
    }

    fn pass(&mut self) -> Result<(), Stop> {
        let own = self.files.home.as_ref().map(|home| (home.join(".ssh"), "config"));
        for (directory, name) in own.into_iter().chain([(self.files.system.clone(), "ssh_config")])
        {
            self.file(&directory.join(name), &directory, &Block::Applies, 0)?;
        }
        Ok(())
    }

    fn file(&mut self, path: &Path, base: &Path, outer: &Block, depth: usize) -> Result<(), Stop> {
        let text = os::read_text(path)
            .map_err(|error| Error::Failed(format!("cannot read {}: {error}", path.display())))?;
        let mut block = outer.clone();
        for (index, text) in text.unwrap_or_default().lines().map(str::trim).enumerate() {
            if text.is_empty() || text.starts_with('#') {
                continue;
            }
            let (written, rest) = text.split_at(text.find([' ', '\t', '=']).unwrap_or(text.len()));
            let (lower, rest) = (written.trim_matches('"').to_lowercase(), rest.trim_start());
            let starts_block = lower == "host" || lower == "match";
            if block == Block::Skipped && !starts_block {
                continue;
            }
            let (keyword, role) = look_up(&lower);
            if role == Role::Ignored || role == Role::Unknown && self.ignores(keyword) {
                continue;
            }
            let rest = rest.strip_prefix('=').unwrap_or(rest).trim_start();
            let is_verbatim = lower == "proxycommand" && !rest.is_empty();
            let values = if is_verbatim { Some(vec![rest.to_owned()]) } else { words(rest) };
            let line = Line {
                keyword: keyword.to_owned(),
                written: written.trim_matches('"').chars().take(40).collect(),
                values: values.unwrap_or_default(),
                place: Some((path.to_owned(), index + 1)),
            };
            if role == Role::Unknown {
                let fault = "is not a keyword that toolcell knows, and may be a security setting. \
                             Correct it, or name it in an `IgnoreUnknown` line above";
                return Err(line.fault(fault).into());
            } else if line.values.is_empty() {
                return Err(line.fault("has no value, or a quote that is not closed").into());
            } else if starts_block {
                block = match self.condition(&line)? {
                    Block::Applies => outer.clone(),
                    inner => inner,
                };
            } else if role != Role::Structure {
                self.set(line, role, &block)?;
            } else if depth == MAX_INCLUDE_DEPTH {
                return Err(line.fault("is nested too deeply").into());
            } else {
                for value in &line.values {
                    let (home, pattern) = self.expand_path(&line, value)?;
                    for included in glob(home.as_deref().unwrap_or(base), pattern.as_ref()) {
                        self.file(&included, base, &block, depth + 1)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn ignores(&self, keyword: &str) -> bool {
        let list = self.first("ignoreunknown").map(|line| line.value().to_lowercase());
        list.is_some_and(|list| matches_list(list.split(','), keyword))
    }

    fn set(&mut self, line: Line, role: Role, block: &Block) -> Result<()> {
        let is_set = self.lines.iter().any(|old| {
            old.keyword == line.keyword && (role == Role::First || old.values == line.values)
        });
        if is_set {
            return Ok(());
        } else if let Block::Unknown(criterion) = block {
            return Err(line.fault(&format!(
                "depends on `Match {criterion}`, which toolcell cannot evaluate. Set it in a Host \
                 block for {} above this one",
                self.destination.host
            )));
        } else if line.keyword == "hostname" && line.value().contains("%h") {
            self.destination.check_host(&line)?;
        }
        self.lines.push(line);
        Ok(())
    }

    fn condition(&mut self, line: &Line) -> Result<Block, Stop> {
        let (mut values, alias) = (line.values.iter().map(String::as_str), &self.destination.host);
        if line.keyword == "host" {
            let applies = matches_list(values, self.final_name.as_deref().unwrap_or(alias));
            return Ok(if applies { Block::Applies } else { Block::Skipped });
        }
        let (mut applies, mut unknown) = (true, None);
        while let Some(word) = values.next() {
            let (word, attached) =
                word.split_once('=').map_or((word, None), |(word, value)| (word, Some(value)));
            let (criterion, is_negated) =
                (word.trim_start_matches('!').to_lowercase(), word.starts_with('!'));
            self.wants_final_pass |= criterion == "final";
            let holds = match &*criterion {
                "all" => Some(true),
                "final" | "canonical" => Some(self.final_name.is_some()),
                _ => {
                    let value = attached.or_else(|| values.next());
                    let value =
                        value.ok_or_else(|| line.fault(&format!("{criterion} needs a value")))?;
                    // As in OpenSSH, a program runs only if the criteria before it hold.
                    if criterion == "exec" && applies && unknown.is_none() {
                        let question = Question::Succeeds(self.program(line, value)?);
                        Some(self.answer(question)?.is_some())
                    } else {
                        self.holds(&criterion, value)
                    }
                }
            };
            match holds {
                Some(holds) => applies &= holds != is_negated,
                None => unknown = unknown.or(Some(criterion)),
            }
        }
        Ok(if applies { unknown.map_or(Block::Applies, Block::Unknown) } else { Block::Skipped })
    }

    /// None if the criterion cannot be evaluated.
    fn holds(&self, criterion: &str, list: &str) -> Option<bool> {
        let matches = |list: &str, subject: &str| matches_list(list.split(','), subject);
        Some(match criterion {
            "host" => matches(&list.to_lowercase(), &self.host_name()),
            "originalhost" => matches(&list.to_lowercase(), &self.destination.host.to_lowercase()),
            "user" => matches(list, &self.user().unwrap_or_default()),
            "localuser" => matches(list, &self.local_user().unwrap_or_default()),
            "tagged" => self.first("tag").map_or(list.is_empty(), |tag| matches(list, tag.value())),
            // One connection serves both commands and SFTP, and never a login shell.
            "sessiontype" if matches(list, "exec") == matches(list, "subsystem") => {
                matches(list, "exec")
            }
            "command" if list.is_empty() => false,
            _ => return None,
        })
    }
}

/// The files that match a pattern of glob(3), in order. A relative one starts at `base`.
fn glob(base: &Path, pattern: &Path) -> Vec<PathBuf> {
    // globset knows no named classes, and takes braces for a choice.
    const REWRITES: [(&str, &str); 7] = [
        ("[:alnum:]", "0-9A-Za-z"),
        ("[:alpha:]", "A-Za-z"),
        ("[:digit:]", "0-9"),
        ("[:lower:]", "a-z"),
        ("[:upper:]", "A-Z"),
        ("{", "[{]"),
        ("}", "[}]"),
    ];
    let mut found = vec![base.to_owned()];
    for component in pattern.components() {
        let name = component.as_os_str().to_string_lossy();
        let is_pattern =
            name.contains(['*', '?', '[']) && matches!(component, std::path::Component::Normal(_));
        let glob = is_pattern.then(|| {
            let text =
                REWRITES.iter().fold(name.to_string(), |text, (old, new)| text.replace(old, new));
            GlobBuilder::new(&text).allow_unclosed_class(true).build()
        });
        let Some(Ok(matcher)) = glob.map(|glob| glob.map(|glob| glob.compile_matcher())) else {
            found.iter_mut().for_each(|path| path.push(component));
            continue;
        };
        let entries =
            found.iter().flat_map(|directory| directory.read_dir().into_iter().flatten().flatten());
        let matching = entries.filter(|entry| {
            let entry = entry.file_name();
            matcher.is_match(&entry)
                && (name.starts_with('.') || !entry.as_encoded_bytes().starts_with(b"."))
        });
        found = matching.map(|entry| entry.path()).collect();
        found.sort();
    }
    found.retain(|path| path.is_file());
    found
}
