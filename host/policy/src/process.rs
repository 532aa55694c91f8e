//! The `process` keys, and the judgement of commands and variables.

use std::path::PathBuf;
use std::sync::Arc;

use crate::keys::{self, Key, Shape, Side};
use crate::{Access, FsRules, Grant, Layer, Places, Refusal, Setting};

const ALLOW: Key = Key {
    name: "process.allow",
    shape: Shape::List(check_allowed),
    side: Side::Allow,
    about: "Programs that the tool may run, each with optional leading arguments. \"*\" is any.",
};
const DENY: Key = Key {
    name: "process.deny",
    shape: Shape::List(|entry| check_command(entry.strip_prefix('!').unwrap_or(entry))),
    side: Side::Deny,
    about: "A program and words that its arguments may not hold in this order. A guard rail.",
};
const ENV: Key = Key {
    name: "process.env",
    shape: Shape::List(check_variable),
    side: Side::Allow,
    about: "Variables that programs inherit from the server. A name may end in `*`.",
};
const NETWORK: Key = Key {
    name: "process.network",
    shape: Shape::Choice(&["any", "none"]),
    side: Side::Allow,
    about: "Whether programs may use the network. No gate filters \"any\".",
};
const SOCKETS: Key = Key {
    name: "process.sockets",
    shape: Shape::List(check_socket),
    side: Side::Allow,
    about: "Unix sockets that programs may connect to: paths, directories or \"$VARIABLE\".",
};
const CONFINE: Key = Key {
    name: "process.confine",
    shape: Shape::Choice(&["off", "if-available", "required"]),
    side: Side::Entrust,
    about: "Whether the system holds programs to the tool's grant.",
};

pub(crate) const KEYS: &[&Key] = &[&ALLOW, &DENY, &ENV, &NETWORK, &SOCKETS, &CONFINE];

/// Variables that choose which code a program runs, whatever the program is.
const LOADER_VARIABLES: &[&str] =
    &["PATH", "LD_*", "DYLD_*", "GCONV_PATH", "GLIBC_TUNABLES", "BASH_ENV", "BASH_FUNC_*"];
/// Variables that move every program's configuration, in which commands can be named.
const CONFIGURATION_VARIABLES: &[&str] = &["HOME", "XDG_CONFIG_*"];

/// Programs whose purpose is to run what their arguments say.
const INTERPRETERS: &[&str] = &[
    "ash", "awk", "bash", "bun", "busybox", "csh", "dash", "deno", "env", "find", "fish", "gawk",
    "ksh", "lua", "nice", "node", "nohup", "npx", "perl", "php", "pwsh", "python", "ruby",
    "setsid", "sh", "sudo", "tclsh", "tcsh", "timeout", "uvx", "xargs", "zsh",
];

fn check_command(entry: &str) -> Result<(), String> {
    let mut words = entry.split_whitespace();
    let program = words.next().ok_or("an entry starts with a program")?;
    if program != "*" && program.contains('*') || words.any(|word| word.contains('*')) {
        Err("there are no wildcards but \"*\" for any program".to_owned())
    } else if program.contains(['/', '$']) {
        Places::check(program)
    } else {
        Ok(())
    }
}

fn check_allowed(entry: &str) -> Result<(), String> {
    if entry.starts_with('!') {
        Err("to forbid a command, put it in `process.deny`".to_owned())
    } else if entry != "*" && entry.trim_start().starts_with('*') {
        Err("\"*\" stands alone".to_owned())
    } else {
        check_command(entry)
    }
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn check_variable(entry: &str) -> Result<(), String> {
    if entry == "*" || is_name(entry.strip_suffix('*').unwrap_or(entry)) {
        return Ok(());
    }
    Err("an entry is a variable's name, which may end in `*`".to_owned())
}

fn check_socket(entry: &str) -> Result<(), String> {
    socket_variable(entry).map_or_else(|| Places::check(entry), |_| Ok(()))
}

fn socket_variable(entry: &str) -> Option<&str> {
    entry.strip_prefix('$').filter(|name| is_name(name))
}

fn names_variable(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |prefix| name.starts_with(prefix))
}

fn file_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

/// A layer's entries of `process.deny` that no later `!entry` has lifted.
fn denials(layer: &Layer) -> Vec<(&Setting, &str)> {
    let mut denials: Vec<(&Setting, &str)> = Vec::new();
    for setting in layer.settings(&DENY) {
        for entry in setting.entries() {
            match entry.strip_prefix('!') {
                Some(lifted) => {
                    denials
                        .retain(|(_, old)| !old.split_whitespace().eq(lifted.split_whitespace()));
                }
                None => denials.push((setting, entry)),
            }
        }
    }
    denials
}

fn wants_to_run(program: &str, arguments: &[String]) -> String {
    let words = std::iter::once(program).chain(arguments.iter().map(String::as_str));
    let mut command = words.collect::<Vec<_>>().join(" ");
    if command.len() > 200 {
        command.replace_range(command.floor_char_boundary(200).., "...");
    }
    format!("run `{command}`")
}

/// Whether the system must hold programs to the grant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confine {
    /// Programs have all of the user's authority.
    Off,
    /// As far as the system can.
    IfAvailable,
    /// Or no program runs.
    Required,
}

/// A grant's `process` keys, with the file rules to which programs are held.
#[derive(Debug, Clone)]
pub struct ProcessRules(pub Arc<FsRules>);

impl ProcessRules {
    /// The whole grant.
    pub fn grant(&self) -> &Grant {
        self.0.grant()
    }

    /// Refuses a tool that may run nothing at all.
    pub fn judge_any(&self, wanted: &str) -> Result<(), Refusal> {
        self.grant().require(&ALLOW, wanted, "*", |_| true)
    }

    /// Judges a command by `process.allow`. `is_program` says whether the first word of an entry
    /// means the very file that would run: finding that out is the gate's job.
    pub fn judge_allowed(
        &self,
        program: &str,
        arguments: &[String],
        is_program: impl Fn(&str) -> bool,
    ) -> Result<(), Refusal> {
        let places = self.0.places();
        let entry = match program.contains('/') {
            true => {
                places.abbreviate(&places.workspace.join(program).components().collect::<PathBuf>())
            }
            false => program.to_owned(),
        };
        self.grant().require(&ALLOW, &wants_to_run(program, arguments), &entry, |entry| {
            let (mut words, mut arguments) = (entry.split_whitespace(), arguments.iter());
            let named = words.next().unwrap_or_default();
            words.all(|word| arguments.next().is_some_and(|argument| argument == word))
                && (named == "*" || is_program(named))
        })
    }

    /// Judges a command by `process.deny`. `names` are what the program is called: as it was typed,
    /// and then with its links resolved.
    pub fn judge_denied(&self, names: &[&str], arguments: &[String]) -> Result<(), Refusal> {
        for (setting, entry) in self.grant().layers().flat_map(denials) {
            let (mut words, mut rest) = (entry.split_whitespace(), arguments.iter());
            let named = file_name(words.next().unwrap_or_default());
            let is_word = |argument: &String, word: &str| {
                argument
                    .strip_prefix(word)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('='))
            };
            if names.iter().any(|name| named == "*" || file_name(name).eq_ignore_ascii_case(named))
                && words.all(|word| rest.any(|argument| is_word(argument, word)))
            {
                return Err(self.grant().denied_by(
                    setting,
                    entry,
                    &wants_to_run(names[0], arguments),
                ));
            }
        }
        Ok(())
    }

    /// Whether programs inherit this variable from the server.
    pub fn inherits(&self, name: &str) -> bool {
        self.grant().own().setting(&ENV).is_some()
            && self
                .settings(&ENV)
                .all(|list| list.entries().any(|entry| names_variable(entry, name)))
    }

    /// Judges a variable that the tool wants to set.
    ///
    /// Too many variables make some program run another for any list of them to be whole. So where
    /// `process.allow` names programs, only what `process.env` names can be set.
    pub fn judge_variable(&self, name: &str) -> Result<(), Refusal> {
        let (grant, wanted) = (self.grant(), format!("set the variable {name}"));
        let among = |list: &[&str]| list.iter().any(|pattern| names_variable(pattern, name));
        if among(LOADER_VARIABLES) {
            Err(grant.never(&wanted, "it chooses which code a program runs"))
        } else if self.allows_any_program() {
            Ok(())
        } else if among(CONFIGURATION_VARIABLES) {
            Err(grant.never(&wanted, "other configuration would get round `process.allow`"))
        } else {
            grant.require(&ENV, &wanted, name, |entry| names_variable(entry, name))
        }
    }

    /// Whether `process.allow` is "*" in the grant and its ceilings.
    pub fn allows_any_program(&self) -> bool {
        self.grant().gives(&ALLOW)
            && self.settings(&ALLOW).all(|list| list.entries().any(|entry| entry == "*"))
    }

    /// The entries of `process.allow` that can run any other program, if it is a list of names.
    pub fn interpreters(&self) -> Vec<(&Setting, &str)> {
        let is_interpreter = |entry: &&str| {
            let words: Vec<&str> = entry.split_whitespace().collect();
            let name = file_name(words.first().unwrap_or(&""));
            INTERPRETERS
                .contains(&name.trim_end_matches(|last: char| last.is_ascii_digit() || last == '.'))
                && words[1..].iter().all(|word| word.starts_with('-'))
        };
        let lists = self.settings(&ALLOW).filter(|list| list.entries().all(|entry| entry != "*"));
        lists
            .flat_map(|list| list.entries().filter(is_interpreter).map(move |entry| (list, entry)))
            .collect()
    }

    /// Whether programs may use the network.
    pub fn has_network(&self) -> bool {
        self.grant().own().setting(&NETWORK).is_some()
            && self.settings(&NETWORK).all(|setting| setting.value == "any")
    }

    /// How to give programs the network.
    pub fn advice_on_network(&self) -> String {
        let grant = self.grant();
        let short = grant.short_layers(&NETWORK, |setting| setting.value == "any");
        let obstacles = short.map(|layer| grant.differs(layer, &NETWORK, "any".into())).collect();
        grant.refuse("", obstacles, None).advice().to_owned()
    }

    /// The sockets, and directories of sockets, that programs may connect to. `variable` reads the
    /// server's environment, and `resolve` gives a real path.
    pub fn sockets(
        &self,
        variable: impl Fn(&str) -> Option<PathBuf>,
        resolve: impl Fn(&std::path::Path) -> PathBuf,
    ) -> Vec<PathBuf> {
        let paths = |setting: &Setting| -> Vec<PathBuf> {
            let path = |entry| {
                socket_variable(entry).map_or_else(|| self.0.places().expand(entry), &variable)
            };
            setting
                .entries()
                .filter_map(path)
                .filter(|path| path.is_absolute())
                .map(|path| resolve(&path))
                .collect()
        };
        if !self.grant().gives(&SOCKETS) {
            return Vec::new();
        }
        let lists: Vec<_> = self.settings(&SOCKETS).map(paths).collect();
        let mut sockets = lists.concat();
        sockets
            .retain(|path| lists.iter().all(|list| list.iter().any(|root| path.starts_with(root))));
        sockets
    }

    /// Whether the system must hold programs to the grant.
    pub fn confine(&self) -> Confine {
        let level = |layer: &Layer| match layer.setting(&CONFINE)?.value.as_str()? {
            "off" => Some(Confine::Off),
            "required" => Some(Confine::Required),
            _ => Some(Confine::IfAvailable),
        };
        let grant = self.grant();
        // A ceiling on what programs reach would mean nothing if they could go unconfined.
        let is_bounded = self.ceiling_sets(&["fs.read", "fs.write", NETWORK.name, SOCKETS.name]);
        let least = if is_bounded { Confine::IfAvailable } else { Confine::Off };
        let own = level(grant.own()).unwrap_or(Confine::IfAvailable);
        grant.ceilings().iter().filter_map(level).fold(own.max(least), Confine::max)
    }

    /// Whether any ceiling sets one of these keys.
    pub fn ceiling_sets(&self, names: &[&str]) -> bool {
        let mut keys = names.iter().filter_map(|name| keys::find(name));
        keys.any(|key| self.grant().ceilings().iter().any(|layer| layer.setting(key).is_some()))
    }

    /// Confinement is required, and this system has a `gap` in it.
    pub fn unconfinable(&self, gap: &str) -> Refusal {
        let (grant, wanted) = (self.grant(), format!("run programs on this system, where {gap}"));
        let mut bounds = grant.ceilings().iter().filter_map(|layer| layer.setting(&CONFINE));
        match bounds.find(|bound| bound.value == "required") {
            Some(bound) => grant.above_ceiling(bound, &wanted),
            None => grant.needs(&CONFINE, &wanted, &"if-available".into()),
        }
    }

    /// Whether these rules allow all that `other` does. In doubt, they do not.
    pub fn contains(&self, other: &Self) -> bool {
        let covers_files = |access| {
            let roots = self.0.roots(access);
            other.0.roots(access).iter().all(|path| roots.iter().any(|root| path.starts_with(root)))
        };
        let covers_list = |key, covers: fn(&str, &str) -> bool| {
            let holds = |ours: &Setting, theirs: &Setting| {
                theirs.entries().all(|entry| ours.entries().any(|wider| covers(wider, entry)))
            };
            !other.grant().gives(key)
                || self.grant().gives(key)
                    && self
                        .settings(key)
                        .all(|ours| other.settings(key).any(|theirs| holds(ours, theirs)))
        };
        let denies_no_more = |key: &Key| {
            let entries = |rules: &Self, lifts| -> Vec<String> {
                let all = rules.grant().layers().flat_map(|layer| layer.entries(key));
                all.filter(|entry| entry.starts_with('!') == lifts).map(str::to_owned).collect()
            };
            let within =
                |some: Vec<String>, all: Vec<String>| some.iter().all(|entry| all.contains(entry));
            within(entries(self, false), entries(other, false))
                && within(entries(other, true), entries(self, true))
        };
        let hides_no_more = || {
            let roots = other.0.roots(Access::Read);
            let mut new = self
                .0
                .places()
                .private
                .iter()
                .filter(|path| !other.0.places().private.contains(path));
            new.all(|path| {
                !roots.iter().any(|root| path.starts_with(root) || root.starts_with(path))
            })
        };
        covers_files(Access::Read)
            && covers_files(Access::Write)
            && covers_list(&ALLOW, |wider, entry| {
                wider == "*" || format!("{entry} ").starts_with(&format!("{wider} "))
            })
            && covers_list(&ENV, names_variable)
            && covers_list(&SOCKETS, |wider, entry| wider == entry)
            && keys::all().filter(|key| key.side == Side::Deny).all(denies_no_more)
            && hides_no_more()
            && (self.has_network() || !other.has_network())
            && self.confine() <= other.confine()
    }

    /// The key's setting in the tool's own layer and in each ceiling that has it.
    fn settings(&self, key: &'static Key) -> impl Iterator<Item = &Setting> {
        self.grant().layers().filter_map(move |layer| layer.setting(key))
    }
}

#[cfg(test)]
mod tests;
