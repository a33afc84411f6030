//! The file of `adopt --all --map`: CSV with a user and its tenant on each line.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, bail, ensure};

const USER_HEADINGS: [&str; 4] = ["user", "account", "username", "login"];

pub fn read(path: &Path) -> anyhow::Result<BTreeMap<String, String>> {
    let text = std::fs::read_to_string(path).context("cannot read it as UTF-8 text");
    text.and_then(|text| parse(&text)).with_context(|| format!("mapping {}", path.display()))
}

fn parse(text: &str) -> anyhow::Result<BTreeMap<String, String>> {
    // Spreadsheets in many countries write semicolons, and `mariadb --batch` writes tabs.
    let delimiter = text.bytes().find(|byte| b",;\t".contains(byte)).unwrap_or(b',');
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).flexible(true).trim(csv::Trim::All).comment(Some(b'#')).delimiter(delimiter);
    let (mut mapping, mut is_reversed) = (BTreeMap::new(), false);
    for record in reader.from_reader(text.as_bytes()).records() {
        let record = record?;
        let line = record.position().map_or(0, csv::Position::line);
        let is_heading = |user: &str, tenant: &str| {
            USER_HEADINGS.contains(&&*user.to_lowercase()) && tenant.eq_ignore_ascii_case("tenant")
        };
        match record.iter().filter(|field| !field.is_empty()).collect::<Vec<_>>()[..] {
            [] => {}
            [first, second] if is_heading(first, second) => is_reversed = false,
            [first, second] if is_heading(second, first) => is_reversed = true,
            [first, second] => {
                let (user, tenant) = if is_reversed { (second, first) } else { (first, second) };
                let earlier = mapping.insert(user.to_owned(), tenant.to_owned());
                ensure!(
                    earlier.is_none_or(|earlier| earlier == tenant),
                    "line {line} gives `{user}` a second tenant"
                );
            }
            _ => bail!("line {line} is not a user and its tenant, such as shop_wp,shop"),
        }
    }
    ensure!(!mapping.is_empty(), "it names no user; write lines such as shop_wp,shop");
    Ok(mapping)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_spreadsheets_save() {
        for text in [
            "a,x\nb,y",
            "\u{feff}User;Tenant\r\n a ;x;\r\n;\r\n\"b\";y\r\n",
            "tenant\tuser\nx\ta\n# note\ny\tb",
        ] {
            let expected = [("a".into(), "x".into()), ("b".into(), "y".into())];
            assert_eq!(parse(text).unwrap(), expected.into(), "{text}");
        }
    }

    #[test]
    fn names_the_line_of_a_mistake() {
        for text in ["a,x\nb", "a,x\na,y", "a,x\nb,y,z"] {
            assert!(parse(text).unwrap_err().to_string().starts_with("line 2"), "{text}");
        }
    }
}
