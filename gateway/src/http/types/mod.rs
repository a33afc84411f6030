//! The API's requests and answers, shared with the command line. Doc comments here are the API's manual, and the
//! console's types are generated from them.

mod answers;
mod kv;
mod limits;
mod load;
mod logs;
mod people;
mod statements;
mod tenants;

pub use answers::*;
pub use kv::*;
pub use limits::*;
pub use load::*;
pub use logs::*;
pub use people::*;
pub use statements::*;
pub use tenants::*;
