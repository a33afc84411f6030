//! The combined log format: `HOST IDENT USER [TIME] "REQUEST" STATUS BYTES "REFERER" "AGENT"`.

use super::Line;
use crate::{Error, Kind, Value, time};

/// These are there even while no line has them.
#[rustfmt::skip]
pub(super) const FIELDS: [(&str, Kind); 8] = [
    ("client_ip", Kind::Text), ("method", Kind::Text), ("path", Kind::Text), ("query", Kind::Text), ("status", Kind::Integer),
    ("bytes", Kind::Integer), ("referer", Kind::Text), ("user_agent", Kind::Text),
];

pub(super) fn parse(text: &str) -> Result<Line<'_>, Error> {
    read(text).ok_or_else(|| Error::Invalid("it is not in the combined log format".into()))
}

/// The text in quotes at the start, with its escapes as they are, and what follows it.
fn quoted(text: &str) -> Option<(&str, &str)> {
    let (text, mut end) = (text.trim_ascii_start().strip_prefix('"')?, 0);
    loop {
        end += memchr::memchr2(b'"', b'\\', text.as_bytes().get(end..)?)?;
        if text.as_bytes()[end] == b'"' {
            return Some((&text[..end], text[end + 1..].trim_ascii_start()));
        }
        end += 2;
    }
}

fn read(text: &str) -> Option<Line<'_>> {
    let (client_ip, rest) = text.split_once(' ')?;
    let (_ident, rest) = rest.split_once(' ')?;
    let (user, rest) = rest.split_once(" [")?;
    let (when, rest) = rest.split_once("] ")?;
    let (request, rest) = quoted(rest)?;
    let (status, rest) = rest.split_once(' ')?;
    let (bytes, rest) = rest.split_once(' ')?;
    let (referer, rest) = quoted(rest)?;
    let (user_agent, extra) = quoted(rest)?;

    // A client that sends no HTTP is logged too, with whatever it sent.
    let (method, target) =
        request.split_once(' ').map_or((None, request), |(method, rest)| (Some(method), rest));
    let target = target.rsplit_once(" HTTP/").map_or(target, |(target, _)| target);
    let (path, query) = target.split_once('?').map_or((target, None), |(path, query)| (path, Some(query)));
    let given = |text| Some(text).filter(|text: &&str| *text != "-").map(|text| Value::Text(text.into()));
    let number =
        |text: &str| if text == "-" { Some(None) } else { Some(Some(Value::Integer(text.parse().ok()?))) };
    let values = [
        ("client_ip", given(client_ip)),
        ("method", method.and_then(given)),
        ("path", given(path)),
        ("query", query.map(|query| Value::Text(query.into()))),
        ("status", number(status)?),
        ("bytes", number(bytes)?),
        ("referer", given(referer)),
        ("user_agent", given(user_agent)),
        ("user", given(user)),
        ("extra", given(extra).filter(|_| !extra.is_empty())),
    ];
    let values = values.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect();
    Some(Line { time: Some(time::of_apache(when)?), values })
}
