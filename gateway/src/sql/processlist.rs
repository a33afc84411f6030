//! Puts the gateway's clients in place of the connections that the server's process list tables show.
//!
//! The table becomes a derived one: the clients as literals, joined to the server's own row for each that is
//! running a statement. The server shows an account only its own connections, so the join reveals no others.

use fairgate_scorer::{Token, TokenKind};

use super::{Tokens, hex_literal};

/// What can follow a table that has no alias.
const NOT_AN_ALIAS: &[&str] = &[
    "WHERE",
    "GROUP",
    "HAVING",
    "WINDOW",
    "ORDER",
    "LIMIT",
    "OFFSET",
    "FETCH",
    "INTO",
    "FOR",
    "LOCK",
    "UNION",
    "EXCEPT",
    "INTERSECT",
    "JOIN",
    "INNER",
    "LEFT",
    "RIGHT",
    "CROSS",
    "NATURAL",
    "STRAIGHT_JOIN",
    "ON",
    "USING",
    "SET",
    "RETURNING",
];

/// One client as a process list shows it.
pub struct Process {
    pub id: u32,
    /// The backend connection that runs its statement, or zero.
    pub thread: u32,
    pub user: String,
    pub host: String,
    pub database: Option<String>,
    pub is_idle: bool,
    /// The statement that the gateway itself is running for it.
    pub own_statement: Option<Vec<u8>>,
    pub seconds: u64,
}

impl Process {
    pub fn command(&self) -> &'static str {
        if self.is_idle { "Sleep" } else { "Query" }
    }

    /// The state of a client that is running nothing on the server.
    pub fn own_state(&self) -> &'static str {
        match self.own_statement {
            _ if self.is_idle => "",
            Some(_) => "Running in fairgate",
            None => "Waiting in fairgate",
        }
    }

    fn select(&self, reader: u32, statement: &[u8]) -> String {
        // MySQL unites literals only if they have one collation.
        let text = |text: &str| hex_literal(text.as_bytes());
        let null = || "NULL".to_owned();
        let (thread, info) = match self.id == reader {
            true => ("CONNECTION_ID()".to_owned(), text(&String::from_utf8_lossy(statement))),
            false => (
                self.thread.to_string(),
                self.own_statement.as_deref().map_or_else(null, |sql| text(&String::from_utf8_lossy(sql))),
            ),
        };
        format!(
            "SELECT CAST({} AS UNSIGNED) ID,{thread} THREAD,{} `USER`,{} HOST,{} DB,'{}' COMMAND,{} `TIME`,{} STATE,{info} INFO",
            self.id,
            text(&self.user),
            text(&self.host),
            self.database.as_deref().map_or_else(null, text),
            self.command(),
            self.seconds,
            text(self.own_state()),
        )
    }
}

#[derive(Debug, Clone)]
pub struct ProcessTables {
    /// Each schema that has such a table, and the query that stands for it.
    tables: Vec<(String, String)>,
    database: Option<String>,
}

impl ProcessTables {
    /// `columns` are each table's schema and column names. The client `reader` runs `statement` in `database`.
    pub fn new(
        columns: &[(String, Vec<String>)],
        processes: &[Process],
        reader: u32,
        statement: &[u8],
        database: Option<&str>,
    ) -> Self {
        let clients: Vec<_> = processes.iter().map(|process| process.select(reader, statement)).collect();
        let clients = clients.join(" UNION ALL ");
        let column = |name: &String| match &**name {
            "ID" | "USER" | "HOST" | "DB" | "COMMAND" | "TIME" => format!("c.{name}"),
            "STATE" => "IFNULL(p.STATE,c.STATE) STATE".to_owned(),
            "INFO" => "IFNULL(c.INFO,p.INFO) INFO".to_owned(),
            "INFO_BINARY" => "IFNULL(c.INFO,p.INFO_BINARY) INFO_BINARY".to_owned(),
            "TIME_MS" => "IFNULL(p.TIME_MS,c.TIME*1000) TIME_MS".to_owned(),
            _ => format!("p.`{name}`"),
        };
        let table = |(schema, names): &(String, Vec<String>)| {
            let list = names.iter().map(column).collect::<Vec<_>>().join(",");
            let query = format!(
                "(SELECT {list} FROM ({clients}) c LEFT JOIN {schema}.processlist p ON p.ID=c.THREAD)"
            );
            (schema.clone(), query)
        };
        Self { tables: columns.iter().map(table).collect(), database: database.map(str::to_lowercase) }
    }

    /// If one of the tables is named from `token` on: what stands for it, and where the name ends.
    pub fn replace(&self, before: Token, token: Token, rest: &mut Tokens<'_>) -> Option<(String, usize)> {
        let query = |schema: &str, table: &str| {
            self.tables
                .iter()
                .find(|(known, _)| known == schema && table == "processlist")
                .map(|(_, query)| query.clone())
        };
        derived_table(before, token, rest, self.database.as_deref(), query)
    }
}

/// If a table is named from `token` on, and `query` has one for its schema and name in lower case: what stands for
/// the table, and where its name ends.
pub fn derived_table(
    before: Token,
    token: Token,
    rest: &mut Tokens<'_>,
    database: Option<&str>,
    query: impl FnOnce(&str, &str) -> Option<String>,
) -> Option<(String, usize)> {
    let is_name = |token: &Token| matches!(token.kind, TokenKind::Word | TokenKind::QuotedName);
    is_name(&token).then_some(())?;
    let (schema, table, after) = if rest.is_symbol(0, b'.') {
        (rest.lower(token), rest.peek(1)?, 2)
    } else if before.is_any(rest.sql, &["FROM", "JOIN"]) {
        (database?.to_owned(), token, 0)
    } else {
        return None;
    };
    (!rest.is_symbol(after, b'.')).then_some(())?;
    let query = query(&schema, &rest.lower(table))?;
    let has_alias = rest.peek(after).is_some_and(|next| is_name(&next)) && !rest.is_any(after, NOT_AN_ALIAS);
    let alias = if has_alias { "".into() } else { String::from_utf8_lossy(table.text(rest.sql)) };
    Some((format!("{query} {alias}"), table.end))
}
