//! What can be wrong with a client's settings.

pub(crate) type Result<T, E = SettingsError> = std::result::Result<T, E>;

/// Why a settings file cannot be used. No message quotes a value, since any could be a secret.
#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("it is not a regular file")]
    NotAFile,
    #[error("it is not UTF-8, which is all that the client reads")]
    NotUtf8,
    #[error("line {0} is not UTF-8")]
    LineNotUtf8(usize),
    #[error("it is not JSON: {0}")]
    NotJson(String),
    #[error("it is not a JSON object")]
    NotAnObject,
    #[error("it is not TOML: {message} on line {line}")]
    NotToml { message: String, line: usize },
    #[error("`{0}` should hold keys and values, but does not")]
    NotATable(String),
    #[error("`{0}` should be a list, but is not")]
    NotAList(String),
    #[error("it is read-only")]
    ReadOnly,
    #[error("something else has just changed it; try again")]
    Changed,
    #[error("its `toolcell` is a server at a URL; uninstall that first")]
    AtUrl,
    #[error("{0} in toolcell's entry is not in a form that this version knows")]
    UnknownRecord(&'static str),
    #[error("the `args` of its `toolcell` must all be strings")]
    ArgumentNotText,
    #[error("its `toolcell` is started by a shell command, whose options only you can change")]
    ShellCommand,
    #[error("the `{0}` in its `toolcell` has no value")]
    NoValue(String),
    #[error("its `toolcell` has `{0}`, which is no option of a server on stdio")]
    UnknownOption(String),
    #[error("its `toolcell` has an argument that belongs to no option")]
    StrayArgument,
}
