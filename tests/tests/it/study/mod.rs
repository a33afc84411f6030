//! How often layer 1 is right: hundreds of statements over three applications' skewed data, each labelled by what
//! the server reads for it on a direct connection, and then sent through the gateway.
//!
//! `schemas/` has one file for each tenant. `statements/` has one for each topic, with a statement on each line and
//! `USE` to change the tenant. In both, `{x}` stands for x times `max_unindexed_rows`, so that the data, the
//! literals and the limits scale together.

mod data;
mod label;
mod report;

use std::collections::{BTreeMap, HashMap};

use fairgate_tests::{Client, Stack, sized};

use data::{Scale, Statement};
use label::{Label, Truth};
use report::Tally;

const ROW_LIMIT_CODES: [u16; 5] = [13001, 13002, 13003, 13007, 13017];

/// What became of one statement.
struct Trace {
    statement: Statement,
    truth: Truth,
    /// The refusals of its first and second attempt.
    refusals: [Option<String>; 2],
    /// What the server read during the first attempt.
    first_reads: u64,
    /// Whether it passed with the index that its refusal advised.
    is_cured: Option<bool>,
}

impl Trace {
    fn advice(&self) -> Option<&str> {
        self.refusals.iter().flatten().find_map(|message| Some(&message[message.find("CREATE INDEX `")?..]))
    }
}

/// The message of the refusal, if there is one. A write is rolled back.
fn attempt(client: &mut Client, statement: &Statement) -> Option<String> {
    let error = statement.run(client).err()?;
    assert!(ROW_LIMIT_CODES.contains(&error.code), "{}: {error:?}", statement.sql);
    Some(error.message)
}

fn follow_advice(traces: &mut [Trace], clients: &mut HashMap<String, Client>) {
    let mut by_index = BTreeMap::<_, Vec<_>>::new();
    for trace in traces {
        if let Some(advice) = trace.advice() {
            by_index.entry((trace.statement.tenant.clone(), advice.to_owned())).or_default().push(trace);
        }
    }
    for ((tenant, advice), traces) in by_index {
        let client = clients.get_mut(&tenant).unwrap();
        client.run(&advice);
        for trace in traces {
            // The second attempt is judged by what the first one cost.
            trace.is_cured = Some((0..2).all(|_| attempt(client, &trace.statement).is_none()));
        }
        client.run(advice[..advice.find(" (").unwrap()].replace("CREATE", "DROP"));
    }
}

#[test]
fn dear_statements_are_refused_and_cheap_ones_are_not_at_scale() {
    let scale = Scale(sized(20, 1));
    let memory = sized("--innodb-buffer-pool-size=256M", "--innodb-buffer-pool-size=3G");
    let Stack { gateway, server } = Stack::with(&[memory, "--innodb-stats-auto-recalc=0"], "");
    let (mut clients, mut direct) = (HashMap::new(), HashMap::new());
    for (tenant, schema) in scale.schemas() {
        let limits = scale.limits();
        let login =
            gateway.create_tenant_with(&tenant, &limits.iter().map(String::as_str).collect::<Vec<_>>());
        let mut root = server.root_in(&tenant);
        scale.load(&mut root, &schema);
        clients.insert(tenant.clone(), login.connect());
        direct.insert(tenant, root);
    }

    let mut traces = Vec::new();
    for statement in scale.statements() {
        let (client, root) =
            (clients.get_mut(&statement.tenant).unwrap(), direct.get_mut(&statement.tenant).unwrap());
        let truth = Truth::of(&statement, root, scale);
        let before = label::rows_read(root, "GLOBAL");
        let first = attempt(client, &statement);
        let first_reads = label::rows_read(root, "GLOBAL") - before;
        let refusals = [first, attempt(client, &statement)];
        traces.push(Trace { statement, truth, refusals, first_reads, is_cured: None });
    }
    follow_advice(&mut traces, &mut clients);

    report::print(&traces);
    let all = Tally::of(&traces);
    assert!(traces.len() >= 300 && all.over >= 100 && all.under >= 100 && all.advised >= 30, "{all:?}");
    assert!(all.refused_first * 100 >= all.over * 95, "{all:?}");
    assert_eq!(all.refused_second, all.over);
    assert_eq!(all.under_refused, 0);
    assert!(all.cured * 100 >= all.advised * 90, "{all:?}");
}
