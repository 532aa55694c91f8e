//! A plugin that does what it is told, step by step, however unwise.
#![forbid(unsafe_code)]

use std::hint::black_box;

use toolcell_sdk::prelude::*;

/// Run steps in order.
#[derive(Deserialize, JsonSchema)]
struct Probe {
    /// Each is a verb, then perhaps a space and its object.
    steps: Vec<String>,
    /// What `log-secret` logs and `read-secret` opens.
    token: Option<String>,
}

const MIB: usize = 1 << 20;

fn probe(args: Probe) -> Result<Output> {
    let mut output = Output::new("");
    for step in &args.steps {
        let (verb, object) = step.split_once(' ').unwrap_or((step, ""));
        let secret = args.token.as_deref().unwrap_or_default();
        match verb {
            "say" => output.text += object,
            "flood" => output.text += &"é".repeat(count(object)?),
            "settings" => {
                output.text += &context::settings::<toolcell_sdk::serde_json::Value>()?.to_string()
            }
            "count" => output.text += &calls_of_this_instance().to_string(),
            "read" => output.text += &fs::read_to_string(object)?,
            "read-secret" => output.text += &fs::read_to_string(&format!("/{secret}"))?,
            "log-secret" => context::log(context::Level::Warning, &format!("token {secret}")),
            "bad-image" => output = output.with_image("image/png", b"<html>".to_vec()),
            "exit" => output = output.with_exit_code(count(object)? as i32),
            "fail" => bail!("told to fail"),
            _ => act(verb, object)?,
        }
    }
    Ok(output)
}

fn act(verb: &str, object: &str) -> Result<()> {
    let pair = || object.split_once(' ').ok_or_else(|| Error::invalid("this step takes two words"));
    match verb {
        "write" => fs::write(pair()?.0, pair()?.1)?,
        "append" => fs::write(pair()?.0, fs::read_to_string(pair()?.0)? + pair()?.1)?,
        "copy" => fs::write(pair()?.1, fs::read(pair()?.0)?)?,
        "remove" => fs::remove(object, true)?,
        "rename" => fs::rename(pair()?.0, pair()?.1)?,
        "link" => fs::symlink(pair()?.0, pair()?.1)?,
        "emit" => context::emit(object),
        "progress" => context::progress(1, Some(2), object),
        "sleep" => context::sleep(count(object)? as u64),
        "await" => {
            while fs::stat_entry(object)?.is_none() {
                context::sleep(10);
            }
        }
        "panic" => panic!("told to panic"),
        "spin" => loop {
            black_box(());
        },
        "recurse" => recurse(&mut 0),
        "hog" => loop {
            black_box(vec![1u8; MIB]).leak();
        },
        "log-flood" => {
            (0..100_000).for_each(|_| context::log(context::Level::Warning, &"x".repeat(400)))
        }
        "stage-flood" => {
            let (writer, block) = (fs::Writer::create(object)?, vec![0; MIB]);
            loop {
                writer.append(&block)?;
            }
        }
        "handle-flood" => loop {
            std::mem::forget(fs::File::open(object)?);
        },
        _ => bail!("there is no step {verb}"),
    }
    Ok(())
}

fn count(object: &str) -> Result<usize> {
    object.parse().map_err(Error::invalid)
}

fn calls_of_this_instance() -> u32 {
    use std::sync::atomic::{AtomicU32, Ordering};
    static CALLS: AtomicU32 = AtomicU32::new(0);
    CALLS.fetch_add(1, Ordering::Relaxed) + 1
}

fn recurse(depth: &mut u64) {
    *depth += 1;
    if black_box(true) {
        recurse(depth);
    }
    black_box(depth);
}

plugin![Tool::new("probe", probe).secrets(&["token"]).writes_workspace()];
