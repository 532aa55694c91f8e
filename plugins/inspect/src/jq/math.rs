//! The functions of C's `math.h`.

use super::expr::Native;
use super::{Outcome, Stop};
use crate::value::Value;

fn number(value: &Value) -> Outcome<f64> {
    value.as_f64().ok_or_else(|| Stop::about(value, "number required"))
}

fn pair(first: f64, second: impl Into<f64>) -> Value {
    vec![first.into(), second.into().into()].into()
}

/// The function of this name that takes so many arguments.
pub fn find(name: &str, arity: usize) -> Option<Native> {
    macro_rules! from_libm {
        ([$($unary:ident)*] [$($binary:ident)*]) => {
            match (name, arity) {
                $((stringify!($unary), 0) => |it, _| Ok(libm::$unary(number(&it)?).into()),)*
                $((stringify!($binary), 2) => {
                    |_, it| Ok(libm::$binary(number(&it[0])?, number(&it[1])?).into())
                })*
                _ => return None,
            }
        };
    }
    Some(match (name, arity) {
        ("nan", 0) => |_, _| Ok(f64::NAN.into()),
        ("infinite", 0) => |_, _| Ok(f64::INFINITY.into()),
        ("isnan", 0) => |it, _| Ok(it.as_f64().is_some_and(f64::is_nan).into()),
        ("isinfinite", 0) => |it, _| Ok(it.as_f64().is_some_and(f64::is_infinite).into()),
        ("isnormal", 0) => |it, _| Ok(it.as_f64().is_some_and(f64::is_normal).into()),
        ("frexp", 0) => |it, _| number(&it).map(libm::frexp).map(|it| pair(it.0, it.1)),
        ("modf", 0) => |it, _| number(&it).map(libm::modf).map(|it| pair(it.0, it.1)),
        ("lgamma_r", 0) => |it, _| number(&it).map(libm::lgamma_r).map(|it| pair(it.0, it.1)),
        ("ldexp", 2) => |_, it| Ok(libm::ldexp(number(&it[0])?, number(&it[1])? as i32).into()),
        ("jn", 2) => |_, it| Ok(libm::jn(number(&it[0])? as i32, number(&it[1])?).into()),
        ("yn", 2) => |_, it| Ok(libm::yn(number(&it[0])? as i32, number(&it[1])?).into()),
        ("fma", 3) => {
            |_, it| Ok(libm::fma(number(&it[0])?, number(&it[1])?, number(&it[2])?).into())
        }
        _ => from_libm!(
            [acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp10 exp2 expm1 fabs
             floor j0 j1 lgamma log log10 log1p log2 rint round sin sinh sqrt tan tanh tgamma trunc
             y0 y1]
            [atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder]
        ),
    })
}
