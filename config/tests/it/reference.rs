//! Generates the reference in docs/configuration.md from the types' doc comments and defaults.

use fairgate_config::{
    AlarmSettings, BackendSettings, Config, HistorySettings, HttpSettings, KvSettings, Limits, LogSettings,
    LogstoreSettings, MemcachedSettings, MysqlSettings, RedisSettings,
};
use schemars::JsonSchema;
use serde_json::Value;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/configuration.md");
const MARKER: &str = "<!-- The rest is generated: UPDATE_DOCS=1 cargo test -p fairgate-config -->\n";
const HEADER: &str = "| Key | Default | Meaning |\n| --- | --- | --- |\n";

fn row(key: &str, default: &Value, meaning: &str) -> String {
    let default = if default.is_null() { String::new() } else { format!("`{default}`") };
    format!("| `{key}` | {default} | {} |\n", meaning.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn section<T: JsonSchema>(name: &str) -> String {
    let schema = schemars::schema_for!(T).to_value();
    let mut text =
        format!("\n### {}\n\n{HEADER}", schema["description"].as_str().unwrap().trim_end_matches('.'));
    for (key, property) in schema["properties"].as_object().unwrap() {
        let restart = Config::RESTART_KEYS.contains(&format!("{name}.{key}").as_str());
        let meaning = property["description"].as_str().unwrap_or_else(|| panic!("{key} has no doc comment"));
        text += &row(
            key,
            &property["default"],
            &format!("{meaning} {}", if restart { "Needs a restart." } else { "" }),
        );
    }
    text
}

fn reference() -> String {
    let defaults = Limits::default().to_map();
    let limits: String =
        Limits::KEYS.iter().map(|(key, meaning)| row(key, &defaults[*key], meaning)).collect();
    [
        "\n## Settings\n".into(),
        section::<MysqlSettings>("mysql"),
        section::<BackendSettings>("backend"),
        section::<KvSettings>("kv"),
        section::<LogstoreSettings>("logstores"),
        section::<RedisSettings>("redis"),
        section::<MemcachedSettings>("memcached"),
        section::<HttpSettings>("http"),
        section::<HistorySettings>("history"),
        section::<AlarmSettings>("alarms"),
        section::<LogSettings>("log"),
        format!(
            "\n## Limits\n\nThe keys of `[plans.NAME]` and of `fairgate tenant set`.\n\n{HEADER}{limits}"
        ),
    ]
    .concat()
}

#[test]
fn the_reference_is_current() {
    let page = std::fs::read_to_string(PAGE).unwrap();
    let current = format!("{}{MARKER}{}", page.split_once(MARKER).unwrap().0, reference());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, &current).unwrap();
    } else {
        assert!(
            page == current,
            "docs/configuration.md is stale: UPDATE_DOCS=1 cargo test -p fairgate-config"
        );
    }
}

#[test]
fn the_manuals_example_is_valid() {
    let page = std::fs::read_to_string(PAGE).unwrap();
    let example = page.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    assert!(Config::parse(example, 0).unwrap().plans.get("small").is_some());
}
