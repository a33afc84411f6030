//! Reads MySQL statements as bytes and says what they are and what they will cost. No I/O.

mod kind;
mod lex;
mod scanner;
mod shape;
mod split;

pub use kind::Kind;
pub use lex::{Charset, Flavor, Lexer, Syntax, Token, TokenKind};
pub use scanner::Scanner;
pub use split::split_statements;
