//! `fairgate logs load`.

use fairgate_tests::Scratch;

use super::*;

#[test]
fn files_are_loaded_plain_packed_or_piped_and_bad_lines_are_named() {
    let (stack, _, mut client) = shop_with("", &[]);
    let (scratch, line) = (
        Scratch::create(),
        "192.0.2.1 - - [05/Mar/2026:15:07:09 +0100] \"GET /a?b=1 HTTP/1.1\" 200 - \"-\" \"Bot/1\"\n",
    );
    let packed = gzip(line.repeat(20_000).as_bytes());
    let files = [
        ("a.log", format!("{line}broken\n").as_bytes()),
        ("b", &packed),
        ("cut.gz", &packed[..packed.len() - 9]),
    ]
    .map(|(name, content)| scratch.write(name, content).display().to_string());
    let load = |format, rest: &[&str], input| {
        stack.gateway.cli_with_input(
            &[&["logs", "load", "--tenant", "shop", "--store", "web", "--format", format], rest].concat(),
            input,
        )
    };

    let refusal = load("apache", &[&files[0], &files[2]], "").failure();
    assert!(refusal.contains("cut.gz, so nothing was loaded"), "{refusal}");
    let report = load("apache", &[&files[0], &files[1]], "").success();
    assert!(
        report.contains("stored 1 rows, rejected 1.\n  line 2: it is not in the combined")
            && report.contains("stored 20,000 rows"),
        "{report}"
    );
    assert!(
        load("csv", &["--json"], "time;status\n2026-03-05 14:07:09;404\n").success().contains("\"stored\":1")
    );
    assert!(load("ndjson", &[&files[0]], "").failure().contains("is --format right?"));
    let query = "SELECT status, COUNT(*), MAX(_time), MAX(path), MAX(query), SUM(bytes) FROM logs.web GROUP BY status";
    assert_eq!(
        client.lines(query),
        ["200|20001|2026-03-05 14:07:09|/a|b=1|NULL", "404|1|2026-03-05 14:07:09|NULL|NULL|NULL"]
    );
}
