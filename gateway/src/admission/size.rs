//! The size limits. They stop only growth: a tenant over one can still read, delete and drop.

use bytesize::ByteSize;
use fairgate_config::Limits;
use fairgate_scorer::Growth;

use super::catalog::Catalog;
use super::grouped;
use crate::error::{self, Refusal};

pub fn check(growth: &Growth, catalog: &Catalog, limits: &Limits) -> Result<(), Refusal> {
    match growth {
        Growth::None => return Ok(()),
        Growth::Bytes => {}
        Growth::Rows(table) => {
            // A temporary table is not in the catalog, and may be what a clean-up needs.
            let Some(size) = catalog.table(table) else { return Ok(()) };
            if size.rows >= limits.max_table_rows {
                return Err(error::TABLE_ROWS
                    .with(format!(
                        "Table `{}` holds about {} rows; the limit is {}. Delete rows or split the table.",
                        table.name,
                        grouped(size.rows),
                        grouped(limits.max_table_rows),
                    ))
                    .measured("max_table_rows", limits.max_table_rows, size.rows));
            }
        }
        Growth::Table(table) => {
            let count = catalog.table_count(table.database.as_deref().unwrap_or_default());
            if count >= limits.max_tables && catalog.table(table).is_none() {
                let message = format!(
                    "The database holds {count} tables; the limit is {}. Drop a table first.",
                    limits.max_tables
                );
                return Err(error::TABLE_COUNT.with(message).measured(
                    "max_tables",
                    limits.max_tables,
                    count,
                ));
            }
        }
    }
    if catalog.bytes < limits.max_bytes.as_u64() {
        return Ok(());
    }
    Err(error::STORAGE.with(format!(
        "This tenant's databases hold {}; the limit is {}. Drop tables, or delete rows and run OPTIMIZE TABLE.",
        ByteSize(catalog.bytes),
        limits.max_bytes,
    )).measured("max_bytes", limits.max_bytes, ByteSize(catalog.bytes)))
}
