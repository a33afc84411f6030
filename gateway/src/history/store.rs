//! The history file. It is apart from the control database because it is written often, needs no sync, and may
//! be deleted.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use clap::ValueEnum;
use sqlx::sqlite::{SqliteRow, SqliteSynchronous};
use sqlx::{Connection, QueryBuilder, Row, SqliteConnection, query, query_as};

use super::incident::{Incident, IncidentId, Kind};
use crate::sqlite::{self, Migrations, nanos, time};
use crate::tenant::{Tenant, TenantId};

const MIGRATIONS: Migrations = &[("incidents", include_str!("../../migrations/history/0001_incidents.sql"))];

#[derive(Clone, Copy)]
pub struct Bounds {
    age: Duration,
    a_tenant: u32,
    in_all: u64,
}

pub const BOUNDS: Bounds = Bounds { age: Duration::from_secs(30 * 86_400), a_tenant: 5_000, in_all: 200_000 };

#[derive(Default)]
pub struct Filter {
    pub id: Option<IncidentId>,
    pub tenant: Option<TenantId>,
    /// Those that began no earlier.
    pub since: Option<SystemTime>,
    pub kind: Option<Kind>,
    pub fingerprint: Option<u64>,
    /// Those under way within this long of this time, the nearest first. Otherwise the latest come first.
    pub around: Option<(SystemTime, Duration)>,
    pub limit: u32,
}

pub struct Stored {
    /// The tenant's name.
    pub tenant: String,
    pub incident: Incident,
}

pub struct Store(SqliteConnection);

impl Store {
    pub async fn open(path: &Path) -> anyhow::Result<Self> {
        let failed =
            || format!("cannot open the history {} (without the file, a new one begins)", path.display());
        sqlite::open(path, MIGRATIONS, SqliteSynchronous::Normal).await.with_context(failed).map(Self)
    }

    pub(super) async fn write(
        &mut self,
        incidents: impl Iterator<Item = &(Arc<Tenant>, Incident)>,
    ) -> sqlx::Result<()> {
        let mut transaction = self.0.begin().await?;
        for (tenant, incident) in incidents {
            let (fingerprint, statement) = incident.statement.clone().unzip();
            let measure = incident.measure.as_ref().map(serde_json::to_string).transpose();
            query("REPLACE INTO incidents VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")
                .bind(incident.id.to_string())
                .bind(tenant.id.0.cast_signed())
                .bind(&tenant.name)
                .bind(incident.kind.name())
                .bind(incident.code)
                .bind(fingerprint.map(u64::cast_signed))
                .bind(statement.as_deref())
                .bind(&incident.message)
                .bind(measure.map_err(|error| sqlx::Error::Encode(error.into()))?)
                .bind(incident.count.cast_signed())
                .bind(nanos(incident.first))
                .bind(nanos(incident.last))
                .execute(&mut *transaction)
                .await?;
        }
        transaction.commit().await
    }

    pub(super) async fn find(&mut self, filter: &Filter) -> sqlx::Result<Vec<Stored>> {
        let mut sql = QueryBuilder::new("SELECT * FROM incidents WHERE true");
        if let Some(id) = filter.id {
            sql.push(" AND id = ").push_bind(id.to_string());
        }
        if let Some(tenant) = filter.tenant {
            sql.push(" AND tenant = ").push_bind(tenant.0.cast_signed());
        }
        if let Some(since) = filter.since {
            sql.push(" AND first >= ").push_bind(nanos(since));
        }
        if let Some(kind) = filter.kind {
            sql.push(" AND kind = ").push_bind(kind.name());
        }
        if let Some(fingerprint) = filter.fingerprint {
            sql.push(" AND fingerprint = ").push_bind(fingerprint.cast_signed());
        }
        if let Some((at, within)) = filter.around {
            let (at, within) = (nanos(at), within.as_nanos().try_into().unwrap_or(i64::MAX));
            sql.push(" AND last >= ").push_bind(at - within);
            sql.push(" AND first <= ").push_bind(at.saturating_add(within));
            sql.push(" ORDER BY max(0, first - ").push_bind(at).push(", ").push_bind(at).push(" - last),");
        } else {
            sql.push(" ORDER BY");
        }
        sql.push(" last DESC LIMIT ").push_bind(filter.limit);
        sql.build().fetch_all(&mut self.0).await?.iter().map(read).collect()
    }

    /// Room is made at the tenants that have most, so none can push out a quieter one's. Bans and kills go last.
    pub(super) async fn prune(&mut self, bounds: Bounds, now: SystemTime) -> sqlx::Result<()> {
        query("DELETE FROM incidents WHERE last < ?")
            .bind(nanos(now - bounds.age))
            .execute(&mut self.0)
            .await?;
        let counts: Vec<(i64, u32)> =
            query_as("SELECT tenant, count(*) FROM incidents GROUP BY tenant").fetch_all(&mut self.0).await?;
        let fits = |share: &u32| {
            counts.iter().map(|(_, count)| u64::from(*count.min(share))).sum::<u64>() <= bounds.in_all
        };
        let share = Vec::from_iter(1..=bounds.a_tenant).partition_point(fits) as u32;
        for (tenant, count) in counts.into_iter().filter(|(_, count)| *count > share) {
            query(
                "DELETE FROM incidents WHERE id IN (
                     SELECT id FROM incidents WHERE tenant = ? ORDER BY kind IN ('banned', 'killed'), last LIMIT ?)",
            )
            .bind(tenant)
            .bind(count - share)
            .execute(&mut self.0)
            .await?;
        }
        Ok(())
    }
}

fn read(row: &SqliteRow) -> sqlx::Result<Stored> {
    let damaged = |problem: String| sqlx::Error::Decode(problem.into());
    let fingerprint = row.try_get::<Option<i64>, _>("fingerprint")?.map(i64::cast_unsigned);
    let measure = row.try_get::<Option<&str>, _>("measure")?.map(serde_json::from_str).transpose();
    let incident = Incident {
        id: row.try_get::<&str, _>("id")?.parse().map_err(damaged)?,
        kind: Kind::from_str(row.try_get("kind")?, false).map_err(damaged)?,
        code: row.try_get("code")?,
        statement: fingerprint.zip(row.try_get::<Option<&str>, _>("statement")?.map(Arc::from)),
        message: row.try_get("message")?,
        measure: measure.map_err(|error| damaged(error.to_string()))?,
        count: row.try_get("count")?,
        first: time(row.try_get("first")?),
        last: time(row.try_get("last")?),
    };
    Ok(Stored { tenant: row.try_get("tenant_name")?, incident })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::Measure;

    const MINUTE: Duration = Duration::from_secs(60);

    fn at(minute: u32) -> SystemTime {
        time(1_800_000_000_000_000_000) + MINUTE * minute
    }

    fn incident(tenant: u64, kind: Kind, first: u32, last: u32) -> (Arc<Tenant>, Incident) {
        let tenant = Tenant {
            id: TenantId(tenant),
            store_id: 1,
            name: format!("t{tenant}"),
            plan: "default".into(),
            limits: Default::default(),
            databases: Vec::new(),
            ban: None,
            rules: Default::default(),
        };
        let incident = Incident {
            id: IncidentId::random(),
            kind,
            code: Some(13001),
            statement: Some((u64::MAX, "SELECT ?".into())),
            message: last.to_string(),
            measure: Some(Measure::new("max_select_rows", 1, u64::MAX)),
            count: 1,
            first: at(first),
            last: at(last),
        };
        (tenant.into(), incident)
    }

    async fn store_with(incidents: &[(Arc<Tenant>, Incident)]) -> (tempfile::TempDir, Store) {
        let folder = tempfile::tempdir().unwrap();
        let mut store = Store::open(&folder.path().join("history.db")).await.unwrap();
        store.write(incidents.iter()).await.unwrap();
        (folder, store)
    }

    /// The minute in which each ended.
    async fn ends(store: &mut Store, tenant: u64, around: Option<(SystemTime, Duration)>) -> String {
        let filter = Filter { tenant: Some(TenantId(tenant)), around, limit: 100, ..Filter::default() };
        let found = store.find(&filter).await.unwrap();
        Vec::from_iter(found.into_iter().map(|stored| stored.incident.message)).join(" ")
    }

    #[tokio::test]
    async fn a_time_finds_what_was_under_way_then_and_what_was_near() {
        let spans = [(0, 44), (0, 46), (20, 70), (53, 54), (56, 57)];
        let (_folder, mut store) =
            store_with(&spans.map(|(first, last)| incident(1, Kind::Refused, first, last))).await;
        assert_eq!(ends(&mut store, 1, Some((at(50), MINUTE * 5))).await, "70 54 46");
        assert_eq!(ends(&mut store, 2, None).await, "");
    }

    #[tokio::test]
    async fn room_is_made_by_age_and_then_at_the_tenants_with_most() {
        let mut incidents = vec![
            incident(1, Kind::Banned, 0, 11),
            incident(2, Kind::Banned, 0, 9),
            incident(2, Kind::Refused, 0, 12),
        ];
        incidents.extend((20..40).map(|minute| incident(1, Kind::Refused, minute, minute)));
        let (_folder, mut store) = store_with(&incidents).await;
        for (in_all, noisy) in [(100, "39 38 37 36 11"), (4, "39 38 11")] {
            store.prune(Bounds { age: MINUTE * 30, a_tenant: 5, in_all }, at(40)).await.unwrap();
            assert_eq!([ends(&mut store, 1, None).await, ends(&mut store, 2, None).await], [noisy, "12"]);
        }
    }
}
