//! Arithmetic, comparison and assignment, and the making of objects and strings.

use std::cmp::Ordering;
use std::mem::take;

use super::expr::Native;
use super::{Outcome, Stop, described, paths};
use crate::value::{Map, Nested, Number, Value};

type Binary = fn(Value, Value) -> Outcome;

/// The function for an operator between two values.
pub fn binary(operator: &str) -> Option<Native> {
    Some(match operator {
        "+" => |input, operands| apply(input, operands, add),
        "-" => |input, operands| apply(input, operands, subtract),
        "*" => |input, operands| apply(input, operands, multiply),
        "/" => |input, operands| apply(input, operands, divide),
        "%" => |input, operands| apply(input, operands, remainder),
        "==" => |_, operands| Ok((operands[0] == operands[1]).into()),
        "!=" => |_, operands| Ok((operands[0] != operands[1]).into()),
        "<" => |_, operands| Ok(compare(operands).is_lt().into()),
        "<=" => |_, operands| Ok(compare(operands).is_le().into()),
        ">" => |_, operands| Ok(compare(operands).is_gt().into()),
        ">=" => |_, operands| Ok(compare(operands).is_ge().into()),
        _ => return None,
    })
}

/// The function for an assignment. Its arguments are an array of paths and the right side.
pub fn assignment(operator: &str) -> Option<Native> {
    Some(match operator {
        "=" => |input, operands| assign(input, operands, |_, new| Ok(new)),
        "+=" => |input, operands| assign(input, operands, add),
        "-=" => |input, operands| assign(input, operands, subtract),
        "*=" => |input, operands| assign(input, operands, multiply),
        "/=" => |input, operands| assign(input, operands, divide),
        "%=" => |input, operands| assign(input, operands, remainder),
        "//=" => |input, operands| {
            assign(input, operands, |old, new| Ok(if old.is_truthy() { old } else { new }))
        },
        _ => return None,
    })
}

fn apply(input: Value, operands: &mut [Value], operation: Binary) -> Outcome {
    // In `. + x` the left side is a copy of the input, and can only grow in place once that is gone.
    drop(input);
    operation(take(&mut operands[0]), take(&mut operands[1]))
}

fn assign(mut root: Value, operands: &[Value], operation: Binary) -> Outcome {
    for path in operands[0].as_array().unwrap_or_default() {
        paths::change(&mut root, paths::keys(path)?, |old| operation(old, operands[1].clone()))?;
    }
    Ok(root)
}

/// `nan` is less than any number, even itself.
fn compare(operands: &[Value]) -> Ordering {
    let are_nan = operands.iter().all(|it| it.as_f64().is_some_and(f64::is_nan));
    if are_nan { Ordering::Less } else { operands[0].order(&operands[1]) }
}

fn arithmetic(
    left: &Number,
    right: &Number,
    exact: fn(i128, i128) -> Option<i128>,
    rounded: fn(f64, f64) -> f64,
) -> Value {
    let rounded = || rounded(left.as_f64(), right.as_f64()).into();
    left.exactly(right, exact).map_or_else(rounded, Value::Number)
}

fn add(mut left: Value, right: Value) -> Outcome {
    match (&mut left, &right) {
        (Value::Null, _) => return Ok(right),
        (_, Value::Null) => {}
        (Value::Number(left), Value::Number(right)) => {
            return Ok(arithmetic(left, right, i128::checked_add, |left, right| left + right));
        }
        (Value::String(left), Value::String(right)) => left.push(right),
        (Value::Array(left), Value::Array(right)) => {
            left.edit(right.inner_depth()).extend_from_slice(right);
        }
        (Value::Object(left), Value::Object(right)) => {
            let members = right.iter().map(|(key, value)| (key.clone(), value.clone()));
            left.edit(right.inner_depth()).extend(members);
        }
        _ => return Err(Stop::about_both(&left, &right, "cannot be added")),
    }
    Ok(left)
}

fn subtract(left: Value, right: Value) -> Outcome {
    match (&left, &right) {
        (Value::Number(left), Value::Number(right)) => {
            Ok(arithmetic(left, right, i128::checked_sub, |left, right| left - right))
        }
        (Value::Array(items), Value::Array(unwanted)) => {
            let mut unwanted: Vec<_> = unwanted.iter().collect();
            unwanted.sort_by(|left, right| left.order(right));
            let stays = |item: &&Value| {
                !unwanted
                    .binary_search_by(|it| it.order(item))
                    .is_ok_and(|at| unwanted[at] == *item)
            };
            Ok(items.iter().filter(stays).cloned().collect())
        }
        _ => Err(Stop::about_both(&left, &right, "cannot be subtracted")),
    }
}

fn multiply(mut left: Value, mut right: Value) -> Outcome {
    match (&mut left, &mut right) {
        (Value::Number(left), Value::Number(right)) => {
            Ok(arithmetic(left, right, i128::checked_mul, |left, right| left * right))
        }
        (Value::String(text), Value::Number(times))
        | (Value::Number(times), Value::String(text)) => match times.as_f64() {
            times if times.is_nan() || times < 0.0 => Ok(Value::Null),
            times if times.trunc() * text.len() as f64 >= f64::from(i32::MAX) => {
                Err(Stop::new("Repeat string result too long"))
            }
            times => Ok(text.repeat(times as usize).into()),
        },
        (Value::Object(members), Value::Object(more)) => {
            merge(members, more);
            Ok(left)
        }
        _ => Err(Stop::about_both(&left, &right, "cannot be multiplied")),
    }
}

fn merge(members: &mut Nested<Map>, more: &Nested<Map>) {
    let members = members.edit(more.inner_depth());
    for (key, value) in more.iter() {
        match (members.entry(key.clone()).or_default(), value) {
            (Value::Object(inner), Value::Object(more)) => merge(inner, more),
            (old, _) => *old = value.clone(),
        }
    }
}

fn divide(left: Value, right: Value) -> Outcome {
    match (&left, &right) {
        (Value::Number(_), Value::Number(divisor)) if divisor.as_f64() == 0.0 => {
            Err(Stop::about_both(&left, &right, "cannot be divided because the divisor is zero"))
        }
        (Value::Number(left), Value::Number(right)) => Ok((left.as_f64() / right.as_f64()).into()),
        (Value::String(text), Value::String(separator)) => Ok(split(text, separator)),
        _ => Err(Stop::about_both(&left, &right, "cannot be divided")),
    }
}

pub fn split(text: &str, separator: &str) -> Value {
    match (text, separator) {
        ("", _) | (_, "") => text.chars().map(|it| it.to_string().into()).collect(),
        _ => text.split(separator).map(Value::from).collect(),
    }
}

fn remainder(left: Value, right: Value) -> Outcome {
    let (Value::Number(dividend), Value::Number(divisor)) = (&left, &right) else {
        return Err(Stop::about_both(&left, &right, "cannot be divided (remainder)"));
    };
    if dividend.as_f64().is_nan() || divisor.as_f64().is_nan() {
        return Ok(f64::NAN.into());
    }
    if divisor.as_f64().trunc() == 0.0 {
        let complaint = "cannot be divided (remainder) because the divisor is zero";
        return Err(Stop::about_both(&left, &right, complaint));
    }
    let truncated = |left, right| (left as i64).checked_rem(right as i64).unwrap_or(0) as f64;
    Ok(arithmetic(dividend, divisor, i128::checked_rem, truncated))
}

pub fn negate(_: Value, operands: &mut [Value]) -> Outcome {
    match &operands[0] {
        Value::Number(number) => Ok(Value::Number(number.negated())),
        other => Err(Stop::about(other, "cannot be negated")),
    }
}

/// An object from values and their keys, the last member first.
pub fn object(_: Value, parts: &mut [Value]) -> Outcome {
    let members = parts.as_chunks_mut().0.iter_mut().rev().map(|[value, key]| match take(key) {
        Value::String(key) => Ok((key, take(value))),
        other => Err(Stop::new(format!("Cannot use {} as object key", described(&other)))),
    });
    members.collect::<Outcome<Map>>().map(Value::from)
}

/// One object from several, the last first.
pub fn unite(_: Value, objects: &mut [Value]) -> Outcome {
    objects.iter_mut().rev().map(take).try_fold(Value::Null, add)
}

/// A string from the parts of an interpolation, each of which is a string.
pub fn concatenate(_: Value, parts: &mut [Value]) -> Outcome {
    Ok(parts.iter().filter_map(Value::as_str).collect::<String>().into())
}
