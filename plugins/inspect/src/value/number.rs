//! Numbers, which keep the digits that they were written with until they are computed on.

use std::cmp::Ordering;
use std::fmt;
use std::rc::Rc;

/// A double holds every integer up to this one.
const EXACT_DOUBLES: u128 = 1 << 53;

#[derive(Clone)]
pub enum Number {
    Float(f64),
    /// One that a double would not print back as it was written, such as `1.10` or a long ID.
    Written(Rc<Decimal>),
}

/// `digits` times ten to the power of `exponent`.
#[derive(Clone)]
pub struct Decimal {
    nearest: f64,
    /// Without leading zeros, so zero has none.
    digits: Box<str>,
    exponent: i32,
}

impl Number {
    /// Reads a decimal number, an infinity or `nan`.
    pub fn parse(text: &str) -> Option<Self> {
        let nearest: f64 = text.parse().ok()?;
        let unsigned = text.trim_start_matches(['+', '-']);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let prints_back = mantissa.len() == unsigned.len()
            && mantissa.len() <= 15
            && !fraction.ends_with('0')
            && (fraction.is_empty() || nearest.abs() >= 1e-4);
        let is_word = unsigned.starts_with(char::is_alphabetic);
        let exponent = exponent.parse::<i32>().ok().filter(|it| it.unsigned_abs() < 1_000_000_000);
        let Some(exponent) = exponent.filter(|_| !prints_back && !is_word) else {
            return Some(Self::Float(nearest));
        };
        let digits = [whole, fraction].concat().trim_start_matches('0').into();
        let exponent = exponent.checked_sub(fraction.len().try_into().ok()?)?;
        Some(Self::Written(Rc::new(Decimal { nearest, digits, exponent })))
    }

    pub fn as_f64(&self) -> f64 {
        match self {
            Self::Float(number) => *number,
            Self::Written(decimal) => decimal.nearest,
        }
    }

    /// The same digits with the other sign. Zero has no sign.
    pub fn negated(&self) -> Self {
        match self {
            Self::Float(number) => Self::Float(0.0 - number),
            Self::Written(decimal) => {
                let nearest = if decimal.digits.is_empty() { 0.0 } else { -decimal.nearest };
                Self::Written(Rc::new(Decimal { nearest, ..Decimal::clone(decimal) }))
            }
        }
    }

    /// The result of an operation on two integers of up to 64 bits, if a double would round one of them.
    pub fn exactly(&self, other: &Self, operation: fn(i128, i128) -> Option<i128>) -> Option<Self> {
        if matches!((self, other), (Self::Float(_), Self::Float(_))) {
            return None;
        }
        let fits = |integer: &i128| u64::try_from(integer.unsigned_abs()).is_ok();
        let (left, right) = (self.integer().filter(fits)?, other.integer().filter(fits)?);
        let is_long = left.unsigned_abs().max(right.unsigned_abs()) > EXACT_DOUBLES;
        Self::parse(&operation(left, right).filter(|it| is_long && fits(it))?.to_string())
    }

    fn integer(&self) -> Option<i128> {
        match self {
            Self::Written(decimal) if decimal.exponent == 0 => {
                let magnitude: i128 = decimal.digits.parse().ok()?;
                Some(if decimal.nearest < 0.0 { -magnitude } else { magnitude })
            }
            _ => Some(self.as_f64())
                .filter(|it| it.fract() == 0.0 && it.abs() <= EXACT_DOUBLES as f64)
                .map(|it| it as i128),
        }
    }

    /// `nan` comes first. Written numbers that round to one double go by their digits.
    pub fn order(&self, other: &Self) -> Ordering {
        let (left, right) = (self.as_f64(), other.as_f64());
        match (left.partial_cmp(&right), self, other) {
            (Some(Ordering::Equal), Self::Written(one), Self::Written(other)) => {
                let order = one.magnitude().cmp(&other.magnitude());
                if left.is_sign_negative() { order.reverse() } else { order }
            }
            (Some(order), ..) => order,
            (None, ..) => right.is_nan().cmp(&left.is_nan()),
        }
    }
}

impl Decimal {
    /// How many digits stand before the point.
    fn point(&self) -> i64 {
        self.digits.len().max(1) as i64 + i64::from(self.exponent)
    }

    /// Something that sorts as the number without its sign does.
    fn magnitude(&self) -> Option<(i64, &str)> {
        (!self.digits.is_empty()).then(|| (self.point(), self.digits.trim_end_matches('0')))
    }
}

/// As jq prints it. JSON has no `nan` and no infinity, so they are `null` and the largest double.
impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = self.as_f64();
        if number.is_nan() {
            return formatter.write_str("null");
        }
        formatter.write_str(if number.is_sign_negative() { "-" } else { "" })?;
        match self {
            Self::Float(_) if (1e-4..1e15).contains(&number.abs()) || number == 0.0 => {
                write!(formatter, "{}", number.abs())
            }
            Self::Float(_) => {
                let text = format!("{:e}", number.abs().min(f64::MAX));
                let (mantissa, exponent) = text.split_once('e').ok_or(fmt::Error)?;
                let exponent: i32 = exponent.parse().map_err(|_| fmt::Error)?;
                let digits = mantissa.replace('.', "");
                match usize::try_from(exponent) {
                    Ok(places) if places < digits.len() + 15 => {
                        write!(formatter, "{}", number.abs())
                    }
                    _ => write!(formatter, "{mantissa}e{exponent:+03}"),
                }
            }
            Self::Written(decimal) => decimal.fmt(formatter),
        }
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = if self.digits.is_empty() { "0" } else { &self.digits };
        match (self.exponent, self.point()) {
            (0, _) => formatter.write_str(digits),
            (..0, point @ 1..) => {
                let (whole, fraction) = digits.split_at(point as usize);
                write!(formatter, "{whole}.{fraction}")
            }
            (..0, point @ -5..) => write!(formatter, "0.{}{digits}", "0".repeat(-point as usize)),
            (_, point) => match digits.split_at(1) {
                (first, "") => write!(formatter, "{first}E{:+}", point - 1),
                (first, rest) => write!(formatter, "{first}.{rest}E{:+}", point - 1),
            },
        }
    }
}
