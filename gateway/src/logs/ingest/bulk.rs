//! Elasticsearch's `_bulk`. An index is a logstore. Ids are answered but not kept, so `create` finds no duplicate.

use std::collections::BTreeMap;

use fairgate_analytics_backend::Error;
use serde::Deserialize;
use serde_json::json;

use super::Intake;

const ACTION_BYTES: usize = 8 << 10;

#[derive(Deserialize)]
struct Target {
    _index: Option<String>,
    _id: Option<serde_json::Value>,
}

/// Returns the answer's body.
pub fn read(intake: &mut Intake, body: &[u8], usual_index: Option<&str>) -> Result<String, Error> {
    let mut lines =
        (1..).zip(body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(body).split(|byte| *byte == b'\n'));
    let (mut items, batch) = (Vec::new(), rand::random::<u64>());
    while let Some((number, line)) = lines.find(|(_, line)| !line.trim_ascii().is_empty()) {
        let malformed = || {
            Error::Invalid(format!(
                "line {number} is not an action such as {{\"index\":{{\"_index\":\"app\"}}}}, so nothing was stored"
            ))
        };
        let action =
            serde_json::from_slice::<BTreeMap<String, Target>>(&line[..line.len().min(ACTION_BYTES)])
                .ok()
                .filter(|actions| actions.len() == 1);
        let (action, Target { _index: index, _id: id }) =
            action.and_then(|mut actions| actions.pop_first()).ok_or_else(malformed)?;
        let document = match &*action {
            "delete" => &[][..],
            "index" | "create" | "update" => lines.next().map_or(&[][..], |(_, document)| document),
            _ => return Err(malformed()),
        };
        let index = index.as_deref().or(usual_index).unwrap_or_default();
        let outcome = match &*action {
            "index" | "create" => intake.add(index, |rows| {
                rows.push_json(
                    str::from_utf8(document).map_err(|_| Error::Invalid("it is not UTF-8".into()))?,
                )
            })?,
            _ => intake.note(Err(Error::Invalid("a logstore only takes `index` and `create`".into()))),
        };
        intake.check_size()?;
        let id = id.unwrap_or_else(|| format!("{batch:x}-{number}").into());
        let (index, id) = (json!(&index[..index.floor_char_boundary(255)]), id.to_string());
        let result = match outcome {
            Ok(()) => r#""_version":1,"result":"created","status":201"#.to_owned(),
            Err(reason) => format!(
                r#""status":400,"error":{}"#,
                json!({ "type": "document_parsing_exception", "reason": format!("line {}: {reason}", number + 1) })
            ),
        };
        items.push(format!(r#"{{"{action}":{{"_index":{index},"_id":{id},{result}}}}}"#));
    }
    Ok(format!(r#"{{"took":0,"errors":{},"items":[{}]}}"#, intake.loaded.rejected > 0, items.join(",")))
}
