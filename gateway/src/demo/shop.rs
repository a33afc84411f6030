//! A tenant with a table of orders.

use anyhow::{Context, ensure};

use crate::control::server::Server;
use crate::control::{Control, Entry, NewTenant};

/// The orders get their name last, so that a table called `orders` is always complete.
fn sample_data(database: &str, orders: u32) -> [String; 6] {
    [
        format!("USE `{database}`"),
        "DROP TABLE IF EXISTS orders_loading".into(),
        "CREATE TABLE orders_loading (
             id INT PRIMARY KEY,
             customer_id INT NOT NULL,
             status VARCHAR(10) NOT NULL,
             total DECIMAL(8, 2) NOT NULL,
             note VARCHAR(40) NOT NULL,
             KEY by_customer (customer_id)
         ) ENGINE = InnoDB"
            .into(),
        format!(
            "INSERT INTO orders_loading
             WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 599)
             SELECT id, 1 + id DIV 6, ELT(1 + id % 4, 'new', 'paid', 'shipped', 'returned'),
                    5 + id * 7919 % 20000 / 100, CONCAT('gift ', id * 31 % 100000)
               FROM (SELECT 1 + a.i * 600 + b.i AS id FROM n a, n b WHERE a.i < {orders} / 600) ids ORDER BY id"
        ),
        "RENAME TABLE orders_loading TO orders".into(),
        "ANALYZE TABLE orders".into(),
    ]
}

pub async fn set_up(
    control: &Control,
    server: &Server,
    name: &str,
    password: &str,
    orders: u32,
) -> anyhow::Result<Entry> {
    let entry = match control.tenant(name).await {
        Ok(entry) => entry,
        Err(_) => {
            let reuse_database = control.has_kept(name).await?;
            let new = NewTenant {
                name: name.into(),
                database: None,
                plan: None,
                password: password.into(),
                reuse_database,
            };
            control.create(new).await.context("cannot set up --demo")?
        }
    };
    ensure!(entry.tenant.databases == [name], "tenant `{name}` has another database; leave out --demo");
    let mut admin = server.admin().await?;
    if admin.texts(&format!("SHOW TABLES FROM `{name}` LIKE 'orders'")).await?.is_empty() {
        tracing::info!(tenant = name, "loading the demo's sample data");
        for statement in sample_data(name, orders) {
            admin.run(&statement).await.context("cannot load the demo's sample data")?;
        }
    }
    Ok(entry)
}
