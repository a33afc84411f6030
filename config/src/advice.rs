//! Turns a complaint about a value's type into what to write instead.

use std::time::Duration;

const DURATION: &str = "write a duration with its unit, such as \"500ms\", \"2s\", \"10m\", \"1h\" or \"7d\"";

/// `problem` is the deserialiser's own text. It is kept where nothing better is known.
pub(crate) fn advise(key: &str, problem: &str) -> String {
    let advice = if problem.contains("unknown field") {
        problem
    } else if key.ends_with("_mode") {
        "write \"off\", \"observe\" or \"enforce\", or \"throttle\" for layers 1 and 3"
    } else if problem.contains("expected a duration") {
        DURATION
    } else if problem.contains("expected u") {
        "write a whole number in digits alone, such as 2000000"
    } else if problem.contains("expected a boolean") {
        "write true or false"
    } else if problem.contains("socket address") {
        "write an IP address and a port, such as \"127.0.0.1:3307\", \"0.0.0.0:3307\" or \"[::1]:3307\""
    } else {
        problem
    };
    // A list names the item that is wrong.
    match problem.split_once("`: ").filter(|_| problem.starts_with('`') && advice != problem) {
        Some((item, _)) => format!("{item}`: {advice}"),
        None => advice.into(),
    }
}

/// Like the configuration's durations, except that `M`, which would be months, is taken for a slip.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    check_no_months(text)?;
    humantime_serde::re::humantime::parse_duration(text).map_err(|_| DURATION.into())
}

pub(crate) fn check_no_months(text: &str) -> Result<(), String> {
    if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
        return Err("`M` could be minutes or months; write `m` for minutes, or days such as `30d`".into());
    }
    Ok(())
}
