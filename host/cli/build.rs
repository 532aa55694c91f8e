//! Builds each folder of `plugins/` into a component, and writes the tables that embed them, the
//! manual and the files that `plugin new` hands out.

#[path = "src/wasm_build.rs"]
mod wasm_build;

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use sha2::{Digest, Sha256};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    match build() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn build() -> Result<()> {
    let package = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let root = package.ancestors().nth(2).ok_or("the crate is outside its repository")?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for input in ["plugins", "sdk", "wit", "libraries", "Cargo.toml", "Cargo.lock"] {
        if root.join(input).exists() {
            println!("cargo::rerun-if-changed={}", root.join(input).display());
        }
    }
    println!("cargo::rerun-if-env-changed=TOOLCELL_WASM_RUSTC");
    println!("cargo::rerun-if-env-changed=TOOLCELL_PLUGINS");

    let names = plugin_names(root)?;
    let modules = compile(root, &out, &names)?;
    let mut table = String::from("&[\n");
    for name in &names {
        let module = modules.join(format!("toolcell_plugin_{}.wasm", name.replace('-', "_")));
        let component = wasm_build::componentize(&module)?;
        let digest = hex::encode(Sha256::digest(&component));
        let file = out.join(format!("{name}.wasm"));
        fs::write(&file, component)?;
        // A new plugin has no snapshot until `scripts/manifests` has run this binary.
        let empty = || format!(r#"{{"name":"{name}","version":"0.0.0","tools":[]}}"#);
        let snapshot = fs::read_to_string(root.join("plugins").join(name).join("manifest.json"));
        let manifest = snapshot.unwrap_or_else(|_| empty());
        writeln!(
            table,
            "BuiltIn {{ name: {name:?}, bytes: include_bytes!({file:?}), digest: {digest:?}, manifest: {manifest:?} }},"
        )?;
    }
    fs::write(out.join("built_ins.rs"), table + "]")?;

    println!("cargo::rerun-if-changed={}", root.join("docs").display());
    let mut table = String::from("&[\n");
    for file in files(root.join("docs")) {
        let relative = file.strip_prefix(root.join("docs"))?.to_string_lossy().replace('\\', "/");
        if let Some(name) = relative.strip_suffix(".md") {
            writeln!(table, "Page {{ name: {name:?}, text: include_str!({file:?}) }},")?;
        }
    }
    fs::write(out.join("manual.rs"), table + "]")?;

    let mut table = String::from("&[\n");
    for file in
        ["sdk/Cargo.toml", "sdk/src", "wit"].into_iter().flat_map(|part| files(root.join(part)))
    {
        let relative = file.strip_prefix(root)?.to_string_lossy().replace('\\', "/");
        writeln!(table, "({relative:?}, include_bytes!({file:?})),")?;
    }
    Ok(fs::write(out.join("sdk_files.rs"), table + "]")?)
}

/// Every plugin, or those that `TOOLCELL_PLUGINS=a,b` names for a quicker build.
fn plugin_names(root: &Path) -> Result<Vec<String>> {
    let folders = fs::read_dir(root.join("plugins"))?
        .flatten()
        .filter(|entry| entry.path().join("Cargo.toml").exists());
    let mut names: Vec<String> =
        folders.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    if let Some(wanted) = env::var("TOOLCELL_PLUGINS").ok().filter(|wanted| !wanted.is_empty()) {
        if let Some(unknown) =
            wanted.split(',').find(|name| !names.iter().any(|known| known == name))
        {
            return Err(
                format!("TOOLCELL_PLUGINS names `{unknown}`, which is not in plugins/").into()
            );
        }
        names.retain(|name| wanted.split(',').any(|wanted| wanted == name));
    }
    Ok(names)
}

/// Runs a nested cargo, and gives the directory that holds the core modules.
fn compile(root: &Path, out: &Path, names: &[String]) -> Result<PathBuf> {
    let rustc = wasm_build::find_rustc(|toolchain| {
        // A build script has nobody to ask.
        println!("cargo::warning=rustc lacks {}: installing {toolchain}", wasm_build::TARGET);
        Ok(())
    })?;
    // The tests build plugins too, under a temporary HOME.
    println!("cargo::rustc-env=TOOLCELL_BUILT_WITH_RUSTC={}", rustc.display());
    // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out, and differs between check and test.
    let target = out.ancestors().nth(4).unwrap_or(out).join("plugins");
    let profile = if env::var("PROFILE")? == "release" { "plugin" } else { "plugin-dev" };
    let mut cargo = wasm_build::cargo_build(&rustc);
    cargo.current_dir(root).args(["--locked", "--profile", profile, "--target-dir"]).arg(&target);
    cargo.args(names.iter().map(|name| format!("--package=toolcell-plugin-{name}")));
    if !cargo.stdout(std::io::stderr()).status()?.success() {
        return Err("the plugins did not compile".into());
    }
    Ok(target.join(wasm_build::TARGET).join(profile))
}

/// The file itself, or every file below the directory, sorted.
fn files(path: PathBuf) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(&path) else { return vec![path] };
    let mut found: Vec<PathBuf> = entries.flatten().flat_map(|entry| files(entry.path())).collect();
    found.sort();
    found
}
