//! Dates and times, in UTC. jq holds one as seconds since 1970, or as an array of the year, the month
//! from 0, the day, the hour, the minute, the second, the day of the week and the day of the year.

use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

use super::{Outcome, Stop};
use crate::value::Value;

/// The directives that jiff and C's library both print alike.
const PRINTED: &str = "%aAbBcCdDeFgGhHIjklmMnpPrRsStTuUVwWxXyYzZ";
/// Those that both read alike.
const READ: &str = "%aAbBdDeFhHIjklmMnpRsStTyYz";

pub fn gmtime(input: &Value) -> Outcome {
    let seconds = input.as_f64().ok_or_else(|| Stop::new("gmtime() requires numeric inputs"))?;
    let time = Offset::UTC.to_datetime(instant(seconds)?);
    let mut fields = fields_of(time);
    fields[5] += seconds - seconds.floor();
    Ok(fields.into_iter().map(Value::from).collect())
}

pub fn mktime(input: &Value) -> Outcome {
    let fields = input.as_array().ok_or_else(|| Stop::new("mktime requires array inputs"))?;
    Ok((instant_of(fields, "mktime")?.as_second() as f64).into())
}

pub fn strftime(input: &Value, format: &Value) -> Outcome {
    let instant = match input {
        Value::Number(seconds) => instant(seconds.as_f64())?,
        Value::Array(fields) => instant_of(fields, "strftime/1")?,
        _ => return Err(Stop::new("strftime/1 requires parsed datetime inputs")),
    };
    let format = format.as_str().ok_or_else(|| Stop::new("strftime/1 requires a string format"))?;
    check(format, PRINTED)?;
    let format: Vec<_> = format.split("%%").map(|part| part.replace("%Z", "GMT")).collect();
    let time = BrokenDownTime::from(instant);
    let text =
        time.to_string_with_config(&Config::new().custom(PosixCustom::new()), format.join("%%"));
    text.map(Value::from).map_err(|error| Stop::unsupported(format!("this time format ({error})")))
}

pub fn strptime(input: &Value, format: &Value) -> Outcome {
    let (Some(text), Some(format)) = (input.as_str(), format.as_str()) else {
        return Err(Stop::new("strptime/1 requires string inputs and arguments"));
    };
    check(format, READ)?;
    // To C, the full and the short name of a month or day are one directive.
    let spellings = [["%A", "%B"], ["%A", "%b"], ["%a", "%B"], ["%a", "%b"]].map(|[day, month]| {
        let respell = |part: &str| {
            part.replace("%A", "%a").replace("%a", day).replace("%B", "%b").replace("%b", month)
        };
        format.split("%%").map(respell).collect::<Vec<_>>().join("%%")
    });
    let parsed = spellings.iter().find_map(|format| {
        let (time, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
        let rest = text.get(length..)?;
        (rest.is_empty() || rest.starts_with(char::is_whitespace)).then_some((time, rest))
    });
    let mismatch = || Stop::new(format!("date \"{text}\" does not match format \"{format}\""));
    let (time, rest) = parsed.ok_or_else(mismatch)?;
    let fields = parsed_fields(&time)?.into_iter().map(Value::from);
    Ok(fields.chain((!rest.is_empty()).then(|| rest.into())).collect())
}

/// What was read, with jq's values for what was not. As in jq, an offset from UTC is not applied.
fn parsed_fields(time: &BrokenDownTime) -> Outcome<[f64; 8]> {
    if let Some(instant) = time.timestamp() {
        return Ok(fields_of(Offset::UTC.to_datetime(instant)));
    }
    let date = time.to_date().ok();
    let year = time.year().unwrap_or(1900);
    let month = time.month().or(date.map(Date::month)).unwrap_or(1);
    let day = time.day().or(date.map(Date::day)).unwrap_or(0);
    let first = Date::new(year, month, 1).map_err(|_| out_of_range())?;
    let (weekday, day_of_year) = match (time.year(), time.month(), time.day()) {
        (None, None, None) => (8, 367),
        _ => (
            (first.weekday().to_sunday_zero_offset() + day - 1).rem_euclid(7),
            first.day_of_year() + i16::from(day) - 2,
        ),
    };
    let weekday = time.weekday().map_or(weekday, |it| it.to_sunday_zero_offset());
    let [hour, minute, second] =
        [time.hour(), time.minute(), time.second()].map(|it| it.unwrap_or(0));
    let [month, day, hour, minute, second, weekday] =
        [month - 1, day, hour, minute, second, weekday].map(f64::from);
    Ok([year.into(), month, day, hour, minute, second, weekday, day_of_year.into()])
}

fn fields_of(time: DateTime) -> [f64; 8] {
    let weekday = time.weekday().to_sunday_zero_offset();
    let [month, day, hour, minute, second, weekday] =
        [time.month() - 1, time.day(), time.hour(), time.minute(), time.second(), weekday]
            .map(f64::from);
    [time.year().into(), month, day, hour, minute, second, weekday, (time.day_of_year() - 1).into()]
}

fn instant(seconds: f64) -> Outcome<Timestamp> {
    Timestamp::from_second(seconds as i64)
        .ok()
        .filter(|_| !seconds.is_nan())
        .ok_or_else(out_of_range)
}

/// The time of an array whose fields may overflow, as the 32nd of a month does into the next.
fn instant_of(fields: &[Value], function: &str) -> Outcome<Timestamp> {
    let mut numbers = [1900, 0, 0, 0, 0, 0, 0, 0];
    for (number, field) in numbers.iter_mut().zip(fields) {
        let unfit = || Stop::new(format!("{function} requires parsed datetime inputs"));
        *number = i64::from(field.as_f64().filter(|it| !it.is_nan()).ok_or_else(unfit)? as i32);
    }
    let [year, month, day, hour, minute, second, ..] = numbers;
    let seconds = (((day - 1) * 24 + hour) * 60 + minute) * 60 + second;
    let year = i16::try_from(year + month.div_euclid(12)).map_err(|_| out_of_range())?;
    Date::new(year, month.rem_euclid(12) as i8 + 1, 1)
        .and_then(|first| Offset::UTC.to_timestamp(first.at(0, 0, 0, 0)))
        .and_then(|first| first.checked_add(SignedDuration::from_secs(seconds)))
        .map_err(|_| out_of_range())
}

fn out_of_range() -> Stop {
    Stop::unsupported("a time outside the years -9999 to 9999")
}

/// Refuses a format with any other directive than these.
fn check(format: &str, directives: &str) -> Outcome<()> {
    let mut characters = format.chars();
    while characters.any(|it| it == '%') {
        let directive = characters.find(|it| !"-_0^".contains(*it)).unwrap_or(' ');
        if !directives.contains(directive) {
            return Err(Stop::unsupported(format!("`%{directive}` in this time format")));
        }
    }
    Ok(())
}
