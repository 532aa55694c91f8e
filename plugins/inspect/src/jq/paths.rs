//! Getting, changing and deleting by key and by path.

use std::collections::HashSet;
use std::mem::take;
use std::ops::Range;

use super::{Outcome, Stop, described};
use crate::value::{MAX_DEPTH, Map, Value};

/// jq's own limit on an index that is assigned to.
const MAX_INDEX: f64 = (1 << 29) as f64;

/// `.[key]`.
pub fn get(value: &Value, key: &Value) -> Outcome {
    Ok(match (value, key) {
        (Value::Object(members), Value::String(key)) => {
            members.get(key).cloned().unwrap_or_default()
        }
        (Value::Array(items), Value::Number(index)) => {
            let found = position(index.as_f64(), items.len()).and_then(|at| items.get(at));
            found.cloned().unwrap_or_default()
        }
        (Value::Array(items), Value::Object(_)) => items[slice(key, items.len())?].to_vec().into(),
        (Value::String(text), Value::Object(_)) => {
            let range = slice(key, text.chars().count())?;
            text.chars().take(range.end).skip(range.start).collect::<String>().into()
        }
        (Value::Array(items), Value::Array(run)) => {
            let windows = items.windows(run.len().max(1)).enumerate();
            windows
                .filter(|(_, window)| *window == run.as_slice())
                .map(|(at, _)| at.into())
                .collect()
        }
        (Value::Null, Value::String(_) | Value::Number(_) | Value::Object(_)) => Value::Null,
        _ => {
            return Err(Stop::new(format!(
                "Cannot index {} with {}",
                value.kind(),
                described(key)
            )));
        }
    })
}

/// Where an index is in an array, or past its end. A negative one counts from the end.
fn position(index: f64, length: usize) -> Option<usize> {
    let index = index.trunc();
    Some(if index < 0.0 { index + length as f64 } else { index })
        .filter(|at| *at >= 0.0)
        .map(|at| at as usize)
}

/// The positions that `{start, end}` stands for. A fraction widens them.
fn slice(key: &Value, length: usize) -> Outcome<Range<usize>> {
    let length = length as f64;
    let bound = |name, default| match key.get(name) {
        Some(Value::Null) => Ok(default),
        Some(Value::Number(at)) => Ok(match at.as_f64() {
            at if at.is_nan() => default,
            at if at < 0.0 => (at + length).max(0.0),
            at => at.min(length),
        }),
        _ => Err(Stop::new("Array/string slice indices must be integers")),
    };
    let start = bound("start", 0.0)?.floor();
    Ok(start as usize..bound("end", length)?.ceil().max(start) as usize)
}

/// The keys of a path.
pub fn keys(path: &Value) -> Outcome<&[Value]> {
    match path.as_array() {
        None => Err(Stop::new("Path must be specified as an array")),
        Some(keys) if keys.len() > MAX_DEPTH => Err(Stop::too_deep()),
        Some(keys) => Ok(keys),
    }
}

/// Replaces what is at a path by what `new` makes of it, and makes whatever is missing on the way.
/// Each value is taken out meanwhile, so that it can change in place. An error leaves `root` spoilt.
pub fn change(root: &mut Value, path: &[Value], new: impl FnOnce(Value) -> Outcome) -> Outcome<()> {
    let Some((key, rest)) = path.split_first() else {
        *root = new(take(root))?;
        return Ok(());
    };
    let mut inner = get(root, key)?;
    if inner.depth() > 0 && !matches!(key, Value::Object(_) | Value::Array(_)) {
        set(root, key, Value::Null)?;
    }
    change(&mut inner, rest, new)?;
    set(root, key, inner)
}

fn set(container: &mut Value, key: &Value, value: Value) -> Outcome<()> {
    if let Value::Null = container {
        *container = if key.as_str().is_some() { Map::default().into() } else { Vec::new().into() };
    }
    let depth = value.depth();
    match (container, key) {
        (Value::Object(members), Value::String(key)) => {
            members.edit(depth).insert(key.clone(), value);
        }
        (Value::Array(items), Value::Number(index)) => {
            let at = match index.as_f64() {
                index if index.is_nan() => Err("Cannot set array element at NaN index"),
                index if index >= MAX_INDEX => Err("Array index too large"),
                index => position(index, items.len()).ok_or("Out of bounds negative array index"),
            };
            let (at, items) = (at.map_err(Stop::new)?, items.edit(depth));
            items.resize(items.len().max(at + 1), Value::Null);
            items[at] = value;
        }
        (Value::Array(items), Value::Object(_)) => {
            let range = slice(key, items.len())?;
            let Value::Array(new) = value else {
                return Err(Stop::new("A slice of an array can only be assigned another array"));
            };
            items.edit(new.inner_depth()).splice(range, new.iter().cloned());
        }
        (Value::String(_), Value::Object(_)) => {
            return Err(Stop::new("Cannot update string slices"));
        }
        (container, key) => {
            let (key, container) = (key.kind(), container.kind());
            return Err(Stop::new(format!("Cannot update field at {key} index of {container}")));
        }
    }
    Ok(())
}

/// Deletes what is at each of the paths, all of which refer to `root` as it is at first.
pub fn delete(root: &mut Value, paths: &[Value]) -> Outcome<()> {
    let mut sorted: Vec<_> = paths.iter().collect();
    sorted.sort_by(|left, right| left.order(right));
    if let Some(other) = sorted.iter().find(|path| path.as_array().is_none()) {
        return Err(Stop::new(format!("Path must be specified as array, not {}", other.kind())));
    }
    let sorted = sorted.into_iter().map(keys).collect::<Outcome<Vec<_>>>()?;
    match sorted.first() {
        Some([]) => *root = Value::Null,
        _ => delete_below(root, &sorted, 0)?,
    }
    Ok(())
}

/// [`delete`], for sorted paths whose first `level` keys have led to `value`.
fn delete_below(value: &mut Value, paths: &[&[Value]], level: usize) -> Outcome<()> {
    let mut own_keys = Vec::new();
    for group in paths.chunk_by(|left, right| left[level].order(&right[level]).is_eq()) {
        let key = &group[0][level];
        if group[0].len() == level + 1 {
            own_keys.push(key);
        } else if get(value, key)? != Value::Null {
            change(value, std::slice::from_ref(key), |mut inner| {
                delete_below(&mut inner, group, level + 1).map(|()| inner)
            })?;
        }
    }
    if own_keys.is_empty() { Ok(()) } else { remove(value, &own_keys) }
}

fn remove(container: &mut Value, keys: &[&Value]) -> Outcome<()> {
    let unfit = |key: &Value, part| Stop::new(format!("Cannot delete {} {part}", key.kind()));
    match container {
        Value::Null => {}
        Value::Object(members) => {
            let names =
                keys.iter().map(|it| it.as_str().ok_or_else(|| unfit(it, "field of object")));
            let names = names.collect::<Outcome<HashSet<_>>>()?;
            members.edit(0).retain(|name, _| !names.contains(&**name));
        }
        Value::Array(items) => {
            let mut stays = vec![true; items.len()];
            for key in keys {
                match key {
                    Value::Number(index) => {
                        let at = position(index.as_f64(), items.len());
                        at.and_then(|at| stays.get_mut(at)).into_iter().for_each(|it| *it = false);
                    }
                    Value::Object(_) => stays[slice(key, items.len())?].fill(false),
                    _ => return Err(unfit(key, "element of array")),
                }
            }
            let mut stays = stays.into_iter();
            items.edit(0).retain(|_| stays.next() == Some(true));
        }
        other => return Err(Stop::new(format!("Cannot delete fields from {}", other.kind()))),
    }
    Ok(())
}

/// `has(key)`.
pub fn has(container: &Value, key: &Value) -> Outcome<bool> {
    match (container, key) {
        (Value::Null, _) => Ok(false),
        (Value::Object(members), Value::String(key)) => Ok(members.contains_key(key)),
        (Value::Array(items), Value::Number(index)) => {
            Ok((0.0..items.len() as f64).contains(&index.as_f64().trunc()))
        }
        _ => {
            let (container, key) = (container.kind(), key.kind());
            Err(Stop::new(format!("Cannot check whether {container} has a {key} key")))
        }
    }
}
