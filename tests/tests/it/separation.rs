//! A tenant can neither read nor disturb another.

use fairgate_tests::Front;

#[test]
fn an_underscore_in_a_name_is_no_wildcard() {
    let front = Front::start();
    let (mut curious, _) = (front.create_tenant("a_b", &[]).connect(), front.create_tenant("axb", &[]));
    front.server.create_small_table("axb");
    assert_eq!(curious.error("SELECT * FROM axb.t").code, 1142);
    assert_eq!(curious.error("USE axb").code, 1044);
    assert_eq!(curious.error("CREATE DATABASE ayb").code, 1044);
    assert_eq!(curious.lines("SHOW DATABASES LIKE 'a%'"), ["a_b"]);
}

#[test]
fn a_tenant_neither_sees_nor_kills_anothers_statement() {
    let front = Front::start();
    let mut curious = front.create_tenant("a_b", &[]).connect();
    let mut victim = front.create_tenant("axb", &[]).connect();
    let mut root = front.server.root();
    root.run("DO GET_LOCK('gate', 0)");
    victim.start("SELECT GET_LOCK('gate', 3600) AS confidential");
    front.server.wait_until_running("confidential");

    for sql in ["SHOW FULL PROCESSLIST", "SELECT * FROM information_schema.processlist"] {
        let seen = curious.lines(sql).join("\n");
        assert!(!seen.contains("confidential") && !seen.contains("axb"), "{seen}");
    }
    let own_id = curious.greeting.connection_id.to_string();
    let ids = [victim.greeting.connection_id.to_string(), front.server.running("confidential").remove(0)];
    for id in ids.iter().filter(|id| **id != own_id) {
        for kill in ["KILL", "KILL QUERY", "/*!50000 KILL */ CONNECTION"] {
            let error = curious.error(format!("{kill} {id}"));
            assert!(matches!(error.code, 1094 | 1095), "{error:?}");
        }
    }
    root.run("DO RELEASE_LOCK('gate')");
    assert_eq!(victim.finish().unwrap().line(), "1");
}
