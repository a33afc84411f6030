//! Reads the study's files at a scale.

use std::fs;
use std::path::Path;

use fairgate_tests::Client;
use fairgate_tests::wire::ServerError;

/// The data and the default limits are divided by this.
#[derive(Clone, Copy)]
pub struct Scale(pub u64);

pub struct Statement {
    pub topic: String,
    pub tenant: String,
    pub sql: String,
}

impl Statement {
    pub fn writes(&self) -> bool {
        ["INSERT", "REPLACE", "UPDATE", "DELETE"].iter().any(|verb| self.sql.starts_with(verb))
    }

    /// Runs it, and undoes what it writes.
    pub fn run(&self, client: &mut Client) -> Result<(), ServerError> {
        if self.writes() {
            client.run("BEGIN");
        }
        let outcome = client.query(&self.sql).map(drop).map_err(|error| error.server());
        if self.writes() {
            client.run("ROLLBACK");
        }
        outcome
    }
}

pub fn analyse(root: &mut Client) {
    for table in root.lines("SHOW FULL TABLES").iter().filter_map(|line| line.strip_suffix("|BASE TABLE")) {
        root.run(format!("ANALYZE TABLE {table}"));
    }
}

impl Scale {
    pub fn unindexed_rows(self) -> u64 {
        200_000 / self.0
    }

    pub fn examined_rows(self) -> u64 {
        1_000_000 / self.0
    }

    pub fn sorted_rows(self) -> u64 {
        65_536 / self.0
    }

    /// A sort over its limit passes if it takes a quarter of this. A scaled-down sort is too short to time, so
    /// there none is cheap enough.
    pub fn slow_milliseconds(self) -> u64 {
        if self.0 == 1 { 1000 } else { 1 }
    }

    /// Without bans, which would end the study.
    pub fn limits(self) -> Vec<String> {
        let examined =
            ["select", "update", "delete"].map(|verb| format!("max_{verb}_rows={}", self.examined_rows()));
        let others = [
            format!("max_unindexed_rows={}", self.unindexed_rows()),
            format!("max_sort_rows={}", self.sorted_rows()),
            format!("slow_threshold={}ms", self.slow_milliseconds()),
            "slow_quota_mode=off".into(),
        ];
        examined.into_iter().chain(others).collect()
    }

    /// The name and the text of each file in a folder.
    fn read(self, folder: &str) -> Vec<(String, String)> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/study").join(folder);
        let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        let read = |path: &Path| {
            (
                path.file_stem().unwrap().to_string_lossy().into(),
                self.fill(&fs::read_to_string(path).unwrap()),
            )
        };
        paths.iter().map(|path| read(path)).collect()
    }

    fn fill(self, text: &str) -> String {
        let count =
            |times: &str| (times.parse::<f64>().unwrap() * self.unindexed_rows() as f64).round().to_string();
        let pieces = text.split(['{', '}']).enumerate();
        pieces.map(|(at, piece)| if at % 2 == 0 { piece.to_owned() } else { count(piece) }).collect()
    }

    pub fn schemas(self) -> Vec<(String, String)> {
        self.read("schemas")
    }

    /// Runs a schema's file, which draws its rows from the table `numbers`.
    pub fn load(self, root: &mut Client, schema: &str) {
        root.run_all(&["CREATE TABLE numbers (n INT PRIMARY KEY)", "INSERT INTO numbers VALUES (1)"]);
        for present in (0..).map(|power| 1_u64 << power).take_while(|rows| *rows < 8 * self.unindexed_rows())
        {
            root.run(format!("INSERT INTO numbers SELECT n + {present} FROM numbers"));
        }
        for sql in schema.split_terminator(";\n").chain(["DROP TABLE numbers"]) {
            root.run(sql);
        }
        analyse(root);
    }

    pub fn statements(self) -> Vec<Statement> {
        let mut statements = Vec::new();
        for (topic, text) in self.read("statements") {
            let mut tenant = "";
            for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with("--")) {
                let sql = line.trim_end_matches(';');
                match sql.strip_prefix("USE ") {
                    Some(name) => tenant = name,
                    None => statements.push(Statement {
                        topic: topic.clone(),
                        tenant: tenant.into(),
                        sql: sql.into(),
                    }),
                }
            }
        }
        statements
    }
}
