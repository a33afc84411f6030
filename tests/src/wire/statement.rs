//! Prepared statements, and the parameter encoding that query attributes share with them.

use mysql_common::constants::ColumnType;
use mysql_common::io::{BufMutExt, ParseBuf};

use super::{Answer, Capability, Client, Column, Command, Protocol, Result};

#[derive(Debug, Clone)]
pub struct Statement {
    pub id: u32,
    pub params: u16,
    pub columns: Vec<Column>,
}

#[derive(Debug, Clone, Copy)]
pub enum Param<'a> {
    Null,
    Long(i32),
    VarString(&'a [u8]),
    /// The value went ahead in COM_STMT_SEND_LONG_DATA.
    LongData,
}

/// One COM_STMT_EXECUTE.
#[derive(Debug, Clone, Copy, Default)]
pub struct Execute<'a> {
    pub params: &'a [Param<'a>],
    /// Opens a read-only cursor.
    pub cursor: bool,
    /// Clears the new-params-bound flag, so that the types of the last execution apply.
    pub omit_types: bool,
    /// Sent only under CLIENT_QUERY_ATTRIBUTES.
    pub attributes: &'a [(&'a str, &'a str)],
}

impl<'a> Execute<'a> {
    pub fn with(params: &'a [Param<'a>]) -> Self {
        Self { params, ..Self::default() }
    }

    /// Appends the null bitmap, types and values; under CLIENT_QUERY_ATTRIBUTES also names and attributes.
    fn put_values(&self, body: &mut Vec<u8>, named: bool) {
        let attributes = self.attributes.iter().filter(|_| named);
        let values: Vec<_> = (self.params.iter().map(|param| ("", *param)))
            .chain(attributes.map(|(name, value)| (*name, Param::VarString(value.as_bytes()))))
            .collect();
        if values.is_empty() {
            return;
        }
        for eight in values.chunks(8) {
            let nulls = eight.iter().enumerate().filter(|(_, (_, param))| matches!(param, Param::Null));
            body.push(nulls.map(|(bit, _)| 1 << bit).sum());
        }
        body.push(u8::from(!self.omit_types));
        for (name, param) in values.iter().filter(|_| !self.omit_types) {
            let kind = match param {
                Param::Null => ColumnType::MYSQL_TYPE_NULL,
                Param::Long(_) => ColumnType::MYSQL_TYPE_LONG,
                Param::VarString(_) => ColumnType::MYSQL_TYPE_VAR_STRING,
                Param::LongData => ColumnType::MYSQL_TYPE_BLOB,
            };
            body.extend([kind as u8, 0]);
            if named {
                body.put_lenenc_str(name.as_bytes());
            }
        }
        for (_, param) in values {
            match param {
                Param::Long(number) => body.extend(number.to_le_bytes()),
                Param::VarString(bytes) => body.put_lenenc_str(bytes),
                Param::Null | Param::LongData => {}
            }
        }
    }
}

impl Client {
    pub fn try_prepare(&mut self, sql: impl AsRef<[u8]>) -> Result<Statement> {
        self.send(Command::COM_STMT_PREPARE, sql.as_ref())?;
        let head = self.packets.read()?;
        let mut buffer = ParseBuf(&head);
        assert_eq!(buffer.eat_u8(), 0, "the header of the answer to COM_STMT_PREPARE");
        let (id, columns, params) = (buffer.eat_u32_le(), buffer.eat_u16_le(), buffer.eat_u16_le());
        self.read_columns(params.into())?;
        Ok(Statement { id, params, columns: self.read_columns(columns.into())?.0 })
    }

    #[track_caller]
    pub fn prepare(&mut self, sql: impl AsRef<[u8]>) -> Statement {
        self.try_prepare(sql).expect("the statement is prepared")
    }

    /// The body of a COM_STMT_EXECUTE.
    pub fn execute_body(&self, statement: &Statement, execute: &Execute) -> Vec<u8> {
        const PARAMETER_COUNT_AVAILABLE: u8 = 8;
        let named = self.capabilities.contains(Capability::CLIENT_QUERY_ATTRIBUTES);
        let count = execute.params.len() + execute.attributes.len();
        let counted = named && count > 0;
        let mut body = statement.id.to_le_bytes().to_vec();
        body.push(u8::from(execute.cursor) | if counted { PARAMETER_COUNT_AVAILABLE } else { 0 });
        body.extend(1u32.to_le_bytes());
        if counted {
            body.put_lenenc_int(count as u64);
        }
        execute.put_values(&mut body, named);
        body
    }

    pub fn send_execute(&mut self, statement: &Statement, execute: &Execute) -> Result<()> {
        self.send(Command::COM_STMT_EXECUTE, &self.execute_body(statement, execute))
    }

    pub fn try_execute(&mut self, statement: &Statement, execute: &Execute) -> Result<Vec<Answer>> {
        self.send_execute(statement, execute)?;
        self.read_answers(Protocol::Prepared)
    }

    /// Executes a statement that must succeed, and returns its first answer.
    #[track_caller]
    pub fn execute(&mut self, statement: &Statement, params: &[Param]) -> Answer {
        self.try_execute(statement, &Execute::with(params)).expect("the statement runs").remove(0)
    }

    pub fn send_long_data(&mut self, statement: &Statement, param: u16, data: &[u8]) -> Result<()> {
        let body = [&statement.id.to_le_bytes()[..], &param.to_le_bytes(), data].concat();
        self.send(Command::COM_STMT_SEND_LONG_DATA, &body)
    }

    pub fn fetch(&mut self, statement: &Statement, rows: u32) -> Result<Answer> {
        self.send(Command::COM_STMT_FETCH, &[statement.id.to_le_bytes(), rows.to_le_bytes()].concat())?;
        self.read_rows(statement.columns.clone(), Protocol::Prepared)
    }

    pub fn close(&mut self, statement: Statement) -> Result<()> {
        self.send(Command::COM_STMT_CLOSE, &statement.id.to_le_bytes())
    }

    /// Sends COM_QUERY, with `attributes` if CLIENT_QUERY_ATTRIBUTES was agreed.
    pub fn send_query_with(&mut self, sql: impl AsRef<[u8]>, attributes: &[(&str, &str)]) -> Result<()> {
        let mut body = Vec::new();
        if self.capabilities.contains(Capability::CLIENT_QUERY_ATTRIBUTES) {
            body.put_lenenc_int(attributes.len() as u64);
            body.push(1);
            Execute { attributes, ..Execute::default() }.put_values(&mut body, true);
        }
        body.extend(sql.as_ref());
        self.send(Command::COM_QUERY, &body)
    }
}
