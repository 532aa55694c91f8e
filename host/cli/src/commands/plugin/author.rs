//! `plugin new` and `plugin build`.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use toolcell_admin::replace_file;
use toolcell_core::check_plugin_name;

use crate::terminal::{agree_to_install, complain, say};
use crate::wasm_build;

/// The SDK's source and the WIT, by their paths in the repository.
static SDK_FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/sdk_files.rs"));

/// The examples' own name, which a scaffold replaces.
const EXAMPLE: &str = "wordcount";

#[derive(clap::ValueEnum, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Rust,
    Python,
    Javascript,
}

macro_rules! example {
    ($language:literal, $($file:literal),+) => {
        &[$(($file, include_str!(concat!("../../../../../examples/", $language, "/", $file)))),+]
    };
}

pub fn scaffold(folder: &Path, language: Language) -> Result<()> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    check_plugin_name(&name).map_err(anyhow::Error::msg)?;
    ensure!(
        name.starts_with(|c: char| c.is_ascii_alphabetic()),
        "a new plugin's name starts with a letter"
    );
    ensure!(
        !fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()),
        "{} exists already, and is not empty",
        folder.display()
    );
    let (files, build): (&[(&str, &str)], _) = match language {
        Language::Rust => (
            example!("rust", "Cargo.toml.in", "src/lib.rs", "src/tests.rs"),
            "toolcell plugin build",
        ),
        Language::Python => (example!("python", "app.py", "build.sh"), "sh build.sh"),
        Language::Javascript => {
            (example!("javascript", "plugin.js", "package.json"), "npm install && npm run build")
        }
    };
    let write = |path: &str, contents: &[u8]| {
        let path = folder.join(path);
        let written = path
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&path, contents));
        written.with_context(|| format!("cannot write {}", path.display()))
    };
    let tool = name.to_lowercase().replace('-', "_");
    for (path, text) in files {
        let text = text.replace("word_count", &tool).replace(EXAMPLE, &name);
        write(path.trim_end_matches(".in"), text.as_bytes())?;
    }
    // The plugin gets its own copy, so it builds anywhere and matches this very toolcell.
    for (path, contents) in
        SDK_FILES.iter().filter(|(path, _)| language == Language::Rust || path.starts_with("wit/"))
    {
        write(&format!("toolcell/{path}"), contents)?;
    }
    write(".gitignore", b"*.wasm\n/target\n/node_modules\n__pycache__\n")?;
    say(&format!(
        "Made {0}, with the tool `{tool}`. Next:\n  cd {0}\n  {build}\n  toolcell plugin install {name}.wasm",
        folder.display()
    ));
    Ok(())
}

pub fn build(folder: &Path, yes: bool) -> Result<()> {
    let manifest = fs::read_to_string(folder.join("Cargo.toml"));
    let manifest = manifest.with_context(|| {
        format!("there is no Rust plugin in {}: cannot read Cargo.toml", folder.display())
    })?;
    let manifest: toml_edit::DocumentMut = manifest.parse().context("Cargo.toml")?;
    let name = manifest.get("package").and_then(|package| package.get("name")?.as_str());
    let name = name.context("Cargo.toml has no package name")?;
    let rustc = wasm_build::find_rustc(|toolchain| {
        complain(&format!("rustc lacks {}, so this needs {toolchain}.", wasm_build::TARGET));
        agree_to_install("Install it?", yes).map_err(str::to_owned)
    });
    let rustc = rustc.map_err(anyhow::Error::msg)?;
    let mut cargo = wasm_build::cargo_build(&rustc);
    cargo.current_dir(folder).args([
        "--release",
        "--lib",
        "--message-format=json-render-diagnostics",
    ]);
    let built = cargo.stderr(Stdio::inherit()).output().context("cannot run cargo")?;
    ensure!(built.status.success(), "the plugin did not compile");
    let messages = serde_json::Deserializer::from_slice(&built.stdout)
        .into_iter::<Value>()
        .map_while(Result::ok);
    let files =
        messages.flat_map(|message| message["filenames"].as_array().cloned().unwrap_or_default());
    let Some(module) = files
        .filter_map(|file| file.as_str().map(str::to_owned))
        .filter(|file| file.ends_with(".wasm"))
        .last()
    else {
        bail!("cargo made no .wasm file: Cargo.toml needs crate-type = [\"cdylib\"] under [lib]");
    };
    let component = wasm_build::componentize(Path::new(&module)).map_err(anyhow::Error::msg)?;
    let output =
        folder.join(format!("{}.wasm", name.strip_prefix("toolcell-plugin-").unwrap_or(name)));
    replace_file(&output, &component)?;
    say(&format!("Built {} ({} KiB).", output.display(), component.len().div_ceil(1024)));
    Ok(())
}
