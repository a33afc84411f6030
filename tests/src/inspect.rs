//! Fills and watches the server behind the gateway's back.

use std::time::Duration;

use crate::{Client, Server, eventually};

impl Server {
    /// A direct connection with every privilege, in `database`.
    #[track_caller]
    pub fn root_in(&self, database: &str) -> Client {
        let mut root = self.root();
        root.run(format!("USE `{database}`"));
        root
    }

    /// Creates `t (id, v)` with the rows (1,10), (2,20) and (3,30).
    pub fn create_small_table(&self, database: &str) {
        self.root_in(database).run_all(&[
            "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v INT) ENGINE=InnoDB",
            "INSERT INTO t VALUES (1, 10), (2, 20), (3, 30)",
        ]);
    }

    /// Creates `orders (id, note, total)` with the rows (n, 'note n', n % 100). Only `id` is indexed.
    pub fn create_orders(&self, database: &str, rows: u64) {
        let mut root = self.root_in(database);
        root.run("CREATE TABLE orders (id INT PRIMARY KEY, note VARCHAR(40), total INT) ENGINE=InnoDB");
        root.run("INSERT INTO orders VALUES (1, 'note 1', 1)");
        let mut present = 1;
        while present < rows {
            let (id, missing) = (format!("(id + {present})"), rows - present);
            root.run(format!(
                "INSERT INTO orders SELECT {id}, CONCAT('note ', {id}), {id} % 100 FROM orders WHERE id <= {missing}"
            ));
            present *= 2;
        }
        root.run("ANALYZE TABLE orders");
    }

    /// A global status counter.
    pub fn status(&self, name: &str) -> u64 {
        self.root().run(format!("SHOW GLOBAL STATUS LIKE '{name}'")).field("Value").parse().expect("a number")
    }

    /// The server's ids of the tenants' connections that meet a condition on the process list.
    pub fn tenant_connections(&self, condition: &str) -> Vec<String> {
        self.root().lines(format!(
            "SELECT id FROM information_schema.processlist
             WHERE user NOT IN ('harness', 'admin', 'event_scheduler', 'system user') AND {condition}"
        ))
    }

    /// The connections on which a tenant runs a statement that contains `fragment`.
    pub fn running(&self, fragment: &str) -> Vec<String> {
        self.tenant_connections(&format!("info LIKE '%{fragment}%'"))
    }

    #[track_caller]
    pub fn wait_until_running(&self, fragment: &str) {
        eventually(&format!("the server runs {fragment}"), || !self.running(fragment).is_empty());
    }

    /// Stops the statements that contain `fragment`.
    pub fn interrupt(&self, fragment: &str) {
        for id in self.running(fragment) {
            self.root().run(format!("KILL QUERY {id}"));
        }
    }

    /// The count that makes `BENCHMARK(count, MD5('x'))` use about `time` of CPU. Measuring CPU rather than
    /// the clock keeps a busy machine from shrinking the work.
    pub fn benchmark_count(&self, time: Duration) -> u64 {
        const STEP: u64 = 100_000;
        let (mut root, before, mut count) = (self.root(), self.process().cpu_time(), 0);
        loop {
            root.run(format!("DO BENCHMARK({STEP}, MD5('x'))"));
            count += STEP;
            let used = self.process().cpu_time() - before;
            if used >= Duration::from_millis(200) {
                return (count as f64 * time.div_duration_f64(used)) as u64;
            }
        }
    }
}
