//! Building a Rust crate into a component. The build script and `plugin build` share this file.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

pub const TARGET: &str = "wasm32-unknown-unknown";
/// The heap is for the SDK's `allocator` feature: growing a memory takes system calls.
const RUSTFLAGS: [&str; 2] = ["-Ctarget-feature=+simd128", "-Clink-arg=--initial-heap=262144"];
/// The nearest release for which conda-forge has the wasm standard library.
const CONDA_RUST: &str = "1.96.0";

/// A `rustc` that has the wasm target. If one has to be downloaded, `agree` is first told which and
/// where to, and may refuse with its reason.
pub fn find_rustc(agree: impl FnOnce(&str) -> Result<(), String>) -> Result<PathBuf, String> {
    if let Some(named) = env::var_os("TOOLCELL_WASM_RUSTC").map(PathBuf::from) {
        let fault =
            format!("TOOLCELL_WASM_RUSTC is {}, which is no rustc with {TARGET}", named.display());
        return has_target(&named).then_some(named).ok_or(fault);
    }
    let active = PathBuf::from(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()));
    if has_target(&active) {
        return Ok(active);
    }
    from_conda_forge(agree).map_err(|cause| {
        format!("plugins need Rust's {TARGET} target{cause}. Run: rustup target add {TARGET}")
    })
}

fn has_target(rustc: &Path) -> bool {
    let asked = Command::new(rustc).args(["--print", "target-libdir", "--target", TARGET]).output();
    asked.is_ok_and(|answer| Path::new(String::from_utf8_lossy(&answer.stdout).trim()).is_dir())
}

/// The error is a clause that gives the cause, or nothing if this route is not open at all.
fn from_conda_forge(agree: impl FnOnce(&str) -> Result<(), String>) -> Result<PathBuf, String> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let cache = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    let cache = cache.ok_or_else(String::new)?.join("toolcell");
    let prefix = cache.join(format!("rust-{CONDA_RUST}-wasm"));
    let rustc = prefix.join("bin/rustc");
    if !has_target(&rustc) {
        let is_offline = env::var("CARGO_NET_OFFLINE").is_ok_and(|value| value == "true");
        if is_offline || Command::new("micromamba").arg("--version").output().is_err() {
            return Err(String::new());
        }
        agree(&format!("Rust {CONDA_RUST} from conda-forge in {}", prefix.display()))
            .map_err(|reason| format!(", and {reason}"))?;
    }
    // Another build may be half-way through making it.
    let lock = fs::create_dir_all(&cache).and_then(|()| File::create(cache.join("rust.lock")));
    let lock = lock.and_then(|file| file.lock().map(|()| file));
    if has_target(&rustc) {
        return Ok(rustc);
    }
    let _lock =
        lock.map_err(|error| format!(", and {} cannot be locked ({error})", cache.display()))?;
    let system = if cfg!(target_os = "macos") { "apple-darwin" } else { "unknown-linux-gnu" };
    let packages = [
        "rust".to_owned(),
        format!("rust-std-{}-{system}", env::consts::ARCH),
        format!("rust-std-{TARGET}"),
    ];
    let mut create = Command::new("micromamba");
    create.args(["create", "-y", "-c", "conda-forge", "--no-deps", "-p"]).arg(&prefix);
    match create.args(packages.map(|package| format!("{package}={CONDA_RUST}"))).output() {
        Ok(_) if has_target(&rustc) => Ok(rustc),
        Ok(failed) => Err(format!(
            ", and micromamba failed ({})",
            String::from_utf8_lossy(&failed.stderr).trim()
        )),
        Err(error) => Err(format!(", and micromamba failed ({error})")),
    }
}

/// `cargo build` for wasm, free of the flags and wrappers that are meant for native code.
pub fn cargo_build(rustc: &Path) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    for (name, _) in env::vars_os() {
        let prefixes = [
            "CARGO_CFG_",
            "CARGO_FEATURE_",
            "CARGO_PKG_",
            "CARGO_PROFILE_",
            "CARGO_BUILD_",
            "CLIPPY_",
        ];
        if prefixes.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes())) {
            cargo.env_remove(name);
        }
    }
    cargo
        .args(["build", "--target", TARGET])
        .env_remove("RUSTFLAGS")
        .env_remove("CARGO_INCREMENTAL")
        .env("RUSTC", rustc)
        .env("RUSTC_WRAPPER", "")
        .env("RUSTC_WORKSPACE_WRAPPER", "")
        .env("CARGO_ENCODED_RUSTFLAGS", RUSTFLAGS.join("\x1f"));
    cargo
}

/// Wraps a core module as a component that imports only what the module uses.
pub fn componentize(module: &Path) -> Result<Vec<u8>, String> {
    let bytes =
        fs::read(module).map_err(|error| format!("cannot read {}: {error}", module.display()))?;
    let encoder = wit_component::ComponentEncoder::default().module(&bytes);
    let component = encoder.and_then(|mut encoder| encoder.encode());
    component.map_err(|error| format!("cannot make a component of {}: {error:#}", module.display()))
}
