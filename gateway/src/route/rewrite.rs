//! Makes the server tell of the gateway's schemas: in DATABASE(), SHOW DATABASES and `information_schema`.
//!
//! A catalog table becomes a derived one, the server's rows and the schema's together, so that any query on it
//! works. The server then cannot narrow what it looks at, so that is done only for queries that are about the schema.

use fairgate_scorer::{Syntax, Token, TokenKind};

use super::description::{self, TableInfo, fact, select_of};
use super::show::Filter;
use crate::sql::processlist::derived_table;
use crate::sql::substitute::Substituted;
use crate::sql::{Tokens, literal};

/// One list can be long, so a statement gets only so many.
const MAX_CATALOGS: usize = 16;

/// What a client is to be told.
pub struct View {
    /// The schemas that it can reach, each with its tables if the statement is about them.
    pub schemas: Vec<(String, Vec<TableInfo>)>,
    /// The current database, and whether that is one of the schemas.
    pub database: Option<(String, bool)>,
    /// The columns of each catalog table on this server.
    pub catalogs: Vec<(String, Vec<String>)>,
}

pub fn lists_databases(sql: &[u8], syntax: Syntax) -> bool {
    let mut tokens = Tokens::new(sql, syntax);
    tokens.take_any(&["SHOW"]) && tokens.take_any(&["DATABASES", "SCHEMAS"])
}

/// Where a call of DATABASE() that starts at `token` ends.
fn database_call(token: Token, rest: &mut Tokens<'_>) -> Option<usize> {
    let is_call = token.is_any(rest.sql, &["DATABASE", "SCHEMA"]) && rest.is_symbol(0, b'(');
    is_call.then(|| rest.peek(1).filter(|close| close.is_symbol(b')')))?.map(|close| close.end)
}

pub fn asks_database(sql: &[u8], syntax: Syntax) -> bool {
    let mut tokens = Tokens::new(sql, syntax);
    std::iter::from_fn(|| tokens.next().map(|token| database_call(token, &mut tokens)))
        .any(|end| end.is_some())
}

/// Whether `name` is one of the statement's strings.
pub fn mentions(sql: &[u8], syntax: Syntax, name: &str) -> bool {
    // LIKE patterns escape an underscore.
    let is_it = |text: Vec<u8>| text.into_iter().filter(|byte| *byte != b'\\').eq(name.bytes());
    Tokens::new(sql, syntax).any(|token| token.kind == TokenKind::String && is_it(token.string(sql, syntax)))
}

/// As Grafana lists the databases.
pub fn lists_schemas_of_tables(sql: &[u8], syntax: Syntax) -> bool {
    let mut tokens = Tokens::new(sql, syntax);
    ["SELECT", "DISTINCT", "TABLE_SCHEMA"].iter().all(|word| tokens.take_any(&[word]))
}

impl View {
    fn catalog(&self, name: &str) -> Option<String> {
        let (name, columns) = self.catalogs.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?;
        let rows = self.schemas.iter().flat_map(|(schema, tables)| description::rows(name, schema, tables));
        let select =
            |row| format!(" UNION ALL {}", select_of(columns.iter().map(|column| fact(&row, column))));
        let rows: String = rows.map(select).collect();
        (!rows.is_empty()).then(|| format!("(SELECT * FROM information_schema.{name}{rows})"))
    }

    fn databases(&self, sql: &[u8], syntax: Syntax) -> Option<Vec<u8>> {
        let mut tokens = Tokens::new(sql, syntax);
        let words_end = tokens.nth(1)?.end;
        let filter = Filter::read(&mut tokens, syntax);
        let end = tokens.filter(|token| !token.is_symbol(b';')).last().map_or(words_end, |token| token.end);
        let clause = match &filter {
            Filter::None => Vec::new(),
            Filter::Like(pattern) => {
                format!("WHERE CAST(`Database` AS BINARY) LIKE X'{}'", hex::encode(pattern)).into()
            }
            Filter::Where(start) => sql[*start..end].to_vec(),
            Filter::Malformed => return None,
        };
        let (heading, all) = (filter.suffix().replace('`', "``"), self.catalog("SCHEMATA")?);
        // A name in another character set could end the quotes early.
        heading.is_ascii().then_some(())?;
        let head = format!(
            "SELECT `Database` `Database{heading}` FROM (SELECT SCHEMA_NAME `Database` FROM {all} s) d "
        );
        Some([head.as_bytes(), &clause, b" ORDER BY CAST(d.`Database` AS BINARY)"].concat())
    }

    /// `None` if the statement needs no change.
    pub fn rewrite(&self, sql: &[u8], syntax: Syntax) -> Option<Substituted> {
        if lists_databases(sql, syntax) {
            return self.databases(sql, syntax).map(|sql| Substituted { sql, ..Substituted::default() });
        }
        let (mut result, mut copied, mut catalogs) = (Substituted::default(), 0, 0);
        let (mut tokens, mut previous) = (Tokens::new(sql, syntax), None);
        let database = self.database.as_ref().map(|(name, _)| name.to_lowercase());
        let (mut own, mut is_use) =
            (self.database.as_ref().filter(|(_, is_own)| *is_own), tokens.is_any(0, &["USE"]));
        while let Some(token) = tokens.next() {
            let Some(before) = previous.replace(token).filter(|before: &Token| !before.is_symbol(b'.'))
            else {
                continue;
            };
            // In a command of several statements, an earlier one may have left the schema.
            own.take_if(|_| is_use);
            is_use = token.is(sql, "USE") && before.is_symbol(b';');
            let query = |schema: &str, table: &str| {
                (schema == super::STAND_IN && catalogs < MAX_CATALOGS).then(|| self.catalog(table))?
            };
            let (text, end) = if let Some(((name, _), end)) = own.zip(database_call(token, &mut tokens)) {
                let name = literal(name.as_bytes());
                ([format!("IF(0<9,{name},").as_bytes(), &sql[token.start..end], b")"].concat(), end)
            } else if let Some((table, end)) =
                derived_table(before, token, &mut tokens, database.as_deref(), query)
            {
                catalogs += 1;
                (table.into(), end)
            } else {
                continue;
            };
            result.sql.extend([&sql[copied..token.start], &text].concat());
            result.replacements.add((text, sql[token.start..end].to_vec()));
            copied = end;
        }
        result.sql.extend(&sql[copied..]);
        (copied > 0).then_some(result)
    }
}
