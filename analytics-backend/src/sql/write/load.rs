//! LOAD DATA LOCAL. The file comes from the client; none of the gateway's can be named.

use std::borrow::Cow;
use std::sync::Arc;

use fairgate_scorer::TokenKind;

use super::splitter::{Cells, Layout, Splitter};
use super::{Gatherer, Written, usual_columns};
use crate::sql::Request;
use crate::sql::cursor::Cursor;
use crate::{Error, Fault, Logstore, Value};

pub struct Loader {
    /// As the client is to be asked for it.
    pub file: String,
    splitter: Splitter,
    gatherer: Gatherer,
    /// `None` for a cell that is passed over.
    names: Vec<Option<String>>,
    skipped_lines: u64,
}

fn text(cursor: &mut Cursor<'_>) -> Result<String, Error> {
    cursor
        .literal()?
        .filter(|value| value.0.is_text())
        .map(|value| value.1.text().into())
        .ok_or_else(|| cursor.mistake("a string"))
}

/// The names of its file and its logstore.
pub(super) fn head(cursor: &mut Cursor<'_>) -> Result<(String, String), Error> {
    cursor.expect("LOAD DATA")?;
    let _ = cursor.eat("LOW_PRIORITY") || cursor.eat("CONCURRENT");
    if !cursor.eat("LOCAL INFILE") {
        return Err(Error::unsupported("LOAD DATA without LOCAL"));
    }
    let file = text(cursor)?;
    cursor.eat("IGNORE");
    cursor.expect("INTO TABLE")?;
    Ok((file, cursor.logstore_name()?))
}

fn layout(cursor: &mut Cursor<'_>) -> Result<Layout, Error> {
    let mut layout =
        Layout { separator: b"\t".into(), line_end: b"\n".into(), quote: None, escape: Some(b'\\') };
    let byte = |text: String| {
        if text.len() > 1 {
            Err(Fault::WrongArgument.with("ENCLOSED BY and ESCAPED BY take one character"))
        } else {
            Ok(text.bytes().next())
        }
    };
    let has_fields = cursor.eat("FIELDS") || cursor.eat("COLUMNS");
    while has_fields && cursor.is_at(&["TERMINATED", "OPTIONALLY", "ENCLOSED", "ESCAPED"]) {
        if cursor.eat("TERMINATED BY") {
            layout.separator = text(cursor)?.into();
        } else if cursor.eat("ESCAPED BY") {
            layout.escape = byte(text(cursor)?)?;
        } else {
            cursor.eat("OPTIONALLY");
            layout.quote = cursor.expect("ENCLOSED BY").and_then(|()| byte(text(cursor)?))?;
        }
    }
    if cursor.eat("LINES") {
        layout.line_end = cursor.expect("TERMINATED BY").and_then(|()| text(cursor))?.into();
    }
    if layout.separator.is_empty() || layout.line_end.is_empty() {
        Err(Error::unsupported("cells or lines with no terminator"))
    } else {
        Ok(layout)
    }
}

fn row<'a>(names: &'a [Option<String>], cells: &'a Cells) -> Result<Vec<(Cow<'a, str>, Value<'a>)>, Error> {
    if cells.len() != names.len() {
        return Err(Error::Invalid(format!(
            "it has {} cells, and the statement {} columns",
            cells.len(),
            names.len()
        )));
    }
    let given = names.iter().zip(cells).filter_map(|(name, cell)| name.as_ref().zip(cell.as_ref()));
    let value =
        |cell| str::from_utf8(cell).map(Value::of_cell).map_err(|_| Error::Invalid("it is not UTF-8".into()));
    given.map(|(name, cell)| Ok((name.into(), value(cell)?))).collect()
}

impl Loader {
    pub fn new(request: &Request, logstore: Arc<Logstore>) -> Result<Self, Error> {
        let cursor = &mut Cursor::new(request, &[]);
        let (file, _) = head(cursor)?;
        if (cursor.eat("CHARACTER SET") || cursor.eat("CHARSET"))
            && !cursor.name()?.to_lowercase().starts_with("utf8")
        {
            return Err(Error::unsupported("files that are not UTF-8"));
        }
        let (splitter, mut skipped_lines) = (Splitter::new(layout(cursor)?), 0);
        if cursor.eat("IGNORE") {
            skipped_lines = cursor.literal()?.ok_or_else(|| cursor.mistake("a number"))?.1.int() as u64;
            if !cursor.eat("ROWS") {
                cursor.expect("LINES")?;
            }
        }
        let mut names = usual_columns(&logstore.definition()).into_iter().map(Some).collect();
        if cursor.eat_symbol(b'(') {
            names = cursor.list(|cursor| {
                cursor
                    .take_if(|token| token.kind == TokenKind::UserVariable)
                    .map_or_else(|| cursor.name().map(Some), |_| Ok(None))
            })?;
            cursor.expect_symbol(b')')?;
        }
        if cursor.is_at(&["SET"]) {
            return Err(Error::unsupported("SET in LOAD DATA"));
        }
        cursor.finish()?;
        Ok(Self {
            file,
            splitter,
            gatherer: Gatherer::new(logstore, request.settings.zone.clone()),
            names,
            skipped_lines,
        })
    }

    /// Takes more of the file, and gives the rows that have ended. It blocks, and stores nothing.
    pub fn feed(&mut self, bytes: &[u8], is_last: bool) -> Result<Written, Error> {
        let Self { splitter, gatherer, names, skipped_lines, .. } = self;
        splitter.feed(bytes, is_last, |cells| match &cells {
            _ if gatherer.count < *skipped_lines => gatherer.count += 1,
            Ok(cells) if *cells == [Some(Vec::new())] => gatherer.count += 1,
            Ok(cells) => gatherer.add(row(names, cells)),
            Err(error) => gatherer.add(Err(error.clone())),
        })?;
        Ok(gatherer.take())
    }
}
