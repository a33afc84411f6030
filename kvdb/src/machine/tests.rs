use std::cell::Cell;
use std::sync::Arc;

use bytes::Bytes;
use fairgate_config::KvEngine;

use super::Writer;
use crate::part::{self, Catalog, Disk, Part};
use crate::{Action, Command, Condition, Op, Score};

/// A turn ends by its work, so a replay that counted otherwise would run other commands than were acknowledged.
#[test]
fn work_is_the_same_whether_or_not_a_board_is_in_memory() {
    let directory = tempfile::tempdir().unwrap();
    let disk = Disk::new(crate::engine::open(KvEngine::Fjall, directory.path(), 1 << 20).unwrap(), 1 << 20);
    let part = Arc::new(Part::new(0, 1, Catalog::default()));
    let work_of = |op: Op| {
        let (state, work, toil) = (&mut *part.state.blocking_write(), Cell::new(0), Cell::new(0));
        state.catalog.applied += 1;
        let mut writer = Writer { part: &part, state, disk: &disk, now: 1, quota: None, work, toil };
        writer.run(&op).unwrap();
        (writer.work.get(), writer.toil.get())
    };
    let on_board = |action| Op::on_key(0, Bytes::from("board"), action);
    work_of(on_board(Action::Add {
        members: vec![("m".into(), Score::Integer(1))],
        condition: Condition::default(),
    }));
    part::store(&disk, std::slice::from_ref(&part), |_| Ok(())).unwrap();
    let ops = vec![on_board(Action::Scores(vec!["m".into()]))];
    let read = Op { db: 0, command: Command::Atomic { guards: Vec::new(), ops } };
    let loaded = work_of(read.clone());
    part.state.blocking_write().boards.clear();
    assert_eq!(work_of(read), loaded);
}
