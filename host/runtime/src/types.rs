//! The types that all interfaces of the WIT package share, and the macro that binds one interface.

wasmtime::component::bindgen!({
    path: "../../wit",
    interfaces: "import toolcell:plugin/types@1.0.0;",
    additional_derives: [PartialEq, Eq],
});

pub use self::toolcell::plugin::types::*;

/// The version of the WIT package that this host implements.
pub const ABI_VERSION: &str = "1.0.0";

/// What a host function that can fail gives: a trap, an error for the guest, or a value.
pub type Answer<T> = wasmtime::Result<Result<T, Error>>;

impl Error {
    /// The sentence for the caller.
    pub fn into_message(self) -> String {
        match self {
            Self::Denied(message)
            | Self::NotFound(message)
            | Self::AlreadyExists(message)
            | Self::Invalid(message)
            | Self::Limit(message)
            | Self::Other(message) => message,
        }
    }
}

/// Generates the host side of one interface of the WIT package, with the shared types.
///
/// It takes the path of `wit/` from the crate's folder, the import, and then `bindgen!`'s `imports`
/// rules and `with` entries.
#[macro_export]
macro_rules! bindings {
    ($path:literal, $interface:literal, { $($imports:tt)* }, { $($with:tt)* }) => {
        wasmtime::component::bindgen!({
            path: $path,
            interfaces: $interface,
            imports: { $($imports)* },
            with: { "toolcell:plugin/types": toolcell_runtime::types, $($with)* },
        });
    };
}
