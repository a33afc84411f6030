//! Cuts SQL bytes into tokens where the server would, whatever the bytes are.
//!
//! It validates nothing: an unterminated string or comment runs to the end of the input, and the server reports it.
//! Operators come one byte at a time. Every byte above 127 is part of a word, so latin1's no-break space is not
//! white space here, and the square brackets of `sql_mode=MSSQL` are symbols.

mod lexer;
mod syntax;
mod token;

pub use lexer::Lexer;
pub use syntax::{Charset, Flavor, Syntax};
pub use token::{Token, TokenKind};
