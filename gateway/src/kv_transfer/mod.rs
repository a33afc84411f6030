//! Moves a tenant's key-value data into and out of export files, whose format `docs/kv-operations.md` describes.
//!
//! An export is one moment's data. An import is not atomic: clients see its keys arrive. Neither covers the
//! cache, the items' versions or where a tenant is split.

mod export;
mod format;
mod import;
mod reader;

pub use export::export;
pub use format::{Blob, Line, MAX_LINE_BYTES};
pub use import::Import;
pub use reader::{Contents, Mistake, Reader};
