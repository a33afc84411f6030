use std::collections::BTreeMap;
use std::ops::Bound;

use bytes::Bytes;
use fairgate_config::KvEngine;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

type Model = BTreeMap<Vec<u8>, Vec<u8>>;

fn rest(random: &mut StdRng) -> Vec<u8> {
    (0..random.random_range(0..4)).map(|_| [0, 1, b'a', 0xff][random.random_range(0..4)]).collect()
}

fn some_range(random: &mut StdRng) -> KeyRange {
    KeyRange::under(&[1]).within(Bound::Included(&rest(random)), Bound::Included(&rest(random)))
}

fn check(view: &(dyn View + 'static), model: &Model, range: &KeyRange) {
    let listed = |order| view.range(range, order).unwrap().map(Result::unwrap).collect::<Vec<_>>();
    let within = model.clone().into_iter().filter(|(key, _)| range.contains(key));
    let mut expected: Vec<(Bytes, Bytes)> = within.map(|(key, value)| (key.into(), value.into())).collect();
    assert!(listed(Order::Ascending) == expected);
    expected.reverse();
    assert!(listed(Order::Descending) == expected);
    assert!(view.get(&range.start).unwrap().as_deref() == model.get(&range.start).map(Vec::as_slice));
}

#[test]
fn both_engines_agree_with_a_sorted_map_and_their_views_stand_still() {
    for kind in [KvEngine::Fjall, KvEngine::Redb] {
        let (directory, mut random, mut model) =
            (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(1), Model::new());
        for _ in 0..3 {
            let engine = open(kind, directory.path(), 1 << 20).unwrap();
            let (first_view, first_model) = (engine.view().unwrap(), model.clone());
            for step in 0..100 {
                let key = [&[1], &rest(&mut random)[..]].concat();
                let value = vec![step; [0, 9, 50_000][random.random_range(0..3)]];
                if step % 4 == 3 {
                    engine.write(&[(&key, None)]).unwrap();
                    model.remove(&key);
                } else {
                    engine.write(&[(&key, Some(&value))]).unwrap();
                    model.insert(key.clone(), value);
                }
                assert!(engine.get(&key).unwrap().as_deref() == model.get(&key).map(Vec::as_slice));
                if step % 40 == 39 {
                    let mut range = some_range(&mut random);
                    model.retain(|key, _| !range.contains(key));
                    engine.erase_files(&range).unwrap();
                    while !range.is_empty() {
                        engine.erase(&mut range, 3).unwrap();
                    }
                    engine.shrink(0, &|| false).unwrap();
                }
                check(&*engine.view().unwrap(), &model, &some_range(&mut random));
            }
            check(&*first_view, &first_model, &KeyRange::under(&[1]));
            engine.sync().unwrap();
        }
    }
}
