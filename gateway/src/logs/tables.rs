//! Logstores as SHOW and `information_schema` describe them.

use fairgate_analytics_backend::sql::create_statement;
use fairgate_analytics_backend::{Kind, Logstore};

use super::Logstores;
use crate::error::Refusal;
use crate::route::description::{ColumnInfo, LogstoreInfo, TableInfo};

fn column(name: &str, kind: Option<Kind>) -> ColumnInfo {
    let (data_type, length) = match kind {
        None => ("datetime", None),
        Some(Kind::Boolean) => ("tinyint", None),
        Some(Kind::Integer | Kind::LongInteger) => ("bigint", None),
        Some(Kind::Float) => ("double", None),
        Some(Kind::Text | Kind::Mixed) => ("longtext", Some(u32::MAX)),
    };
    ColumnInfo {
        name: name.into(),
        data_type,
        length,
        is_key: false,
        is_nullable: kind.is_some(),
        is_generated: false,
        is_visible: true,
    }
}

fn table(logstore: &Logstore) -> TableInfo {
    let (definition, snapshot) = (logstore.definition(), logstore.snapshot());
    let mut columns: Vec<_> =
        definition.fields.iter().map(|field| column(&field.name, Some(field.kind))).collect();
    columns.insert(definition.time_place, column(definition.time_name(), None));
    let statement = create_statement(&logstore.name, &definition);
    let info = LogstoreInfo {
        statement,
        rows: snapshot.rows(),
        bytes: snapshot.stored_bytes(),
        shards: definition.shards(),
    };
    TableInfo { name: logstore.name.clone(), columns, indexes: Vec::new(), logstore: Some(info) }
}

impl Logstores {
    pub async fn describe(&self, tenant: u64) -> Result<Vec<TableInfo>, Refusal> {
        let engine = self.engine().await?;
        self.spawn(
            async move { Ok(engine.logs.list(tenant).iter().map(|logstore| table(logstore)).collect()) },
        )
        .outcome()
        .await
    }
}
