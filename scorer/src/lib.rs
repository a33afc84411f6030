//! Reads MySQL statements as bytes and says what they are and what they will cost. No I/O.
//!
//! Each step is dearer than the last, and needed less often:
//!
//! 1. [`Scanner::key`] names the statement's shape, for a cache look-up.
//! 2. [`Analysis::of`] parses a shape that is not in the cache.
//! 3. [`Analysis::matters`] says whether its tables are big enough to break a limit.
//! 4. [`explain_statement`] gives the probe to send to the server.
//! 5. [`judge`] turns the plan, the statistics and any measured run into a [`Verdict`].
//! 6. A verdict in doubt calls for a trial of [`reading_part`], which [`judge_unfinished`] can end early.
//!
//! `docs/scoring.md` describes the cost model and its limits.

mod analysis;
mod catalog;
mod explain;
mod kind;
mod lex;
mod plan;
mod scanner;
mod shape;
mod split;
mod template;
mod verdict;

pub use analysis::{Analysis, Growth, parse_query};
pub use catalog::{Column, Index, Table, TableName};
pub use explain::{explain_statement, lacks_semijoins, reading_part};
pub use kind::Kind;
pub use lex::{Charset, Flavor, Lexer, Syntax, Token, TokenKind};
pub use plan::planned_tables;
pub use scanner::Scanner;
pub use split::split_statements;
pub use template::{Template, Unparsed, fill_slots};
pub use verdict::{
    Breach, BrokenLimit, Evidence, Measured, Outcome, Reading, Verdict, judge, judge_unfinished,
};
