//! One walk, spread over several instances of the running tool.

use std::ops::ControlFlow;

use serde::{Serialize, de::DeserializeOwned};

use crate::fs::{Skipped, Walk, WalkedFile};
use crate::{Error, Output, Result, context};

/// How long the first instance works alone. A tree that takes less pays for no other.
const ALONE_MS: u64 = 4;

/// Visits every file of a walk, on all cores if it is long, and makes the tool's answer.
///
/// Return this function's result from the tool as it is. Each further instance runs the tool from
/// its start with the same arguments, comes here, and skips `open` and `finish`; so whatever the
/// tool does before this call, it does once for each instance.
///
/// `visit` adds a file to the `T` of its stretch of the walk. If it answers `Break`, the walk ends:
/// every earlier file has then been visited, and some later ones may have been. `finish` gets the
/// stretches in the walk's order, however many instances there were. The walk's
/// [`gaps`](Walk::gaps), if it has any, are added to the end of the answer's text.
///
/// ```no_run
/// use std::ops::ControlFlow;
/// use toolcell_sdk::{parallel, prelude::*};
///
/// fn total_size(path: &str) -> Result<Output> {
///     parallel::walk_files(
///         || fs::Walk::open(path),
///         |bytes: &mut u64, file| {
///             *bytes += file.size;
///             ControlFlow::Continue(())
///         },
///         |stretches, _skipped| Ok(stretches.iter().sum::<u64>().to_string()),
///     )
/// }
/// ```
pub fn walk_files<T, O>(
    open: impl FnOnce() -> Result<Walk>,
    visit: impl FnMut(&mut T, WalkedFile) -> ControlFlow<()>,
    finish: impl FnOnce(Vec<T>, Skipped) -> Result<O>,
) -> Result<Output>
where
    T: Default + Serialize + DeserializeOwned,
    O: Into<Output>,
{
    walk_files_with(open, visit, |stretches, walk| {
        let mut output: Output = finish(stretches, walk.skipped())?.into();
        output.text.extend(walk.gaps().map(|gaps| format!("\n{gaps}")));
        Ok(output)
    })
}

/// [`walk_files`] for a tool that shows the walk's [`gaps`](Walk::gaps) itself: `finish` gets the
/// walk, and nothing is added to its answer.
pub fn walk_files_with<T, O>(
    open: impl FnOnce() -> Result<Walk>,
    mut visit: impl FnMut(&mut T, WalkedFile) -> ControlFlow<()>,
    finish: impl FnOnce(Vec<T>, &Walk) -> Result<O>,
) -> Result<Output>
where
    T: Default + Serialize + DeserializeOwned,
    O: Into<Output>,
{
    let mut stretches = Vec::new();
    if let Some(token) = context::instance_input() {
        let walk = Walk::attach(token.parse().map_err(Error::other)?)?;
        while visit_batch(&walk, &mut visit, &mut stretches)?.is_continue() {}
        return Ok(serde_json::to_string(&stretches)?.into());
    }

    let walk = open()?;
    let instances = context::parallelism() as usize;
    let started = context::now_ms();
    while visit_batch(&walk, &mut visit, &mut stretches)?.is_continue() {
        if instances > 1 && context::now_ms().abs_diff(started) >= ALONE_MS {
            for answer in context::run_instances(&vec![walk.share().to_string(); instances])? {
                stretches.extend(serde_json::from_str::<Vec<_>>(&answer.text)?);
            }
            break;
        }
    }
    stretches.sort_unstable_by_key(|(sequence, _)| *sequence);
    let stretches = stretches.into_iter().map(|(_, stretch)| stretch).collect();
    finish(stretches, &walk).map(Into::into)
}

/// Visits the walk's next batch, and says whether there may be another.
fn visit_batch<T: Default>(
    walk: &Walk,
    visit: &mut impl FnMut(&mut T, WalkedFile) -> ControlFlow<()>,
    stretches: &mut Vec<(u64, T)>,
) -> Result<ControlFlow<()>> {
    let Some(batch) = walk.next_files()? else { return Ok(ControlFlow::Break(())) };
    if batch.files.is_empty() {
        return Ok(ControlFlow::Continue(()));
    }
    let mut stretch = T::default();
    let flow = batch.files.into_iter().try_for_each(|file| visit(&mut stretch, file));
    stretches.push((batch.sequence, stretch));
    if flow.is_break() {
        walk.stop();
    }
    Ok(flow)
}
