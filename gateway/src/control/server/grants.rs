//! Reads SHOW GRANTS, which is the one view of its privileges that every account has on every server.

use std::collections::BTreeSet;

use super::{Session, identifier};
use crate::control::error::Result;
use crate::tenant::HostPattern;

#[derive(Debug, Default, PartialEq)]
pub struct Grants {
    /// Privileges on `*.*`, and PROXY, which stands for another account's.
    pub global: BTreeSet<String>,
    /// Whether the account can log in by the operating system's user, with no password.
    pub by_unix_user: bool,
    /// From grants on whole databases, so with wildcards.
    patterns: BTreeSet<String>,
    /// From grants on tables and routines.
    names: BTreeSet<String>,
}

impl Session {
    /// What this session may do now.
    pub(super) async fn grants(&mut self) -> Result<Grants> {
        Ok(Grants::parse(&self.texts("SHOW GRANTS").await?))
    }

    /// What this session could do after any SET ROLE.
    pub(in crate::control) async fn grants_with_all_roles(&mut self) -> Result<Grants> {
        let mut lines = self.texts("SHOW GRANTS").await?;
        let roles = if self.is_mariadb().await? {
            // One role at a time. A role brings those granted to it, which cannot be set themselves.
            let sql = "SELECT ROLE_NAME FROM information_schema.APPLICABLE_ROLES";
            self.texts(sql).await?.iter().map(|role| identifier(role)).collect()
        } else {
            vec!["ALL".into()]
        };
        for role in roles {
            if self.texts_if_allowed(format!("SET ROLE {role}")).await?.is_some() {
                lines.extend(self.texts("SHOW GRANTS").await?);
            }
        }
        Ok(Grants::parse(&lines))
    }
}

impl Grants {
    pub(super) fn has(&self, privilege: &str) -> bool {
        self.global.contains(privilege)
            || privilege != "GRANT OPTION" && self.global.contains("ALL PRIVILEGES")
    }

    /// The databases that the grants are about: those of `existing` that match, and those named outright.
    pub(in crate::control) fn databases(&self, existing: &[String]) -> BTreeSet<String> {
        let mut databases = self.names.clone();
        for pattern in &self.patterns {
            let matching = existing.iter().filter(|name| HostPattern::like(pattern, name));
            // Every account sees information_schema, whatever its grants.
            let matching: Vec<_> = matching.filter(|name| *name != "information_schema").cloned().collect();
            if matching.is_empty() && !pattern.replace(r"\%", "").contains('%') {
                databases.insert(pattern.replace('\\', ""));
            }
            databases.extend(matching);
        }
        databases
    }

    fn parse(lines: &[String]) -> Self {
        let mut grants = Self::default();
        for line in lines {
            grants.add(line);
        }
        grants
    }

    fn add(&mut self, line: &str) {
        // Granting a role has no ON.
        let Some((privileges, rest)) =
            line.strip_prefix("GRANT ").and_then(|line| split_unquoted(line, " ON "))
        else {
            return;
        };
        let Some((object, grantee)) = split_unquoted(rest, " TO ") else { return };
        self.by_unix_user |= split_unquoted(grantee, " unix_socket").is_some();
        if object == "*.*" || privileges == "PROXY" {
            let privileges = privileges.split(',').map(str::trim).filter(|privilege| *privilege != "USAGE");
            self.global.extend(privileges.map(Into::into));
            self.global.extend(split_unquoted(grantee, "WITH GRANT OPTION").map(|_| "GRANT OPTION".into()));
        } else if let Some((database, table)) = split_unquoted(object, ".") {
            // What everyone may use, such as `test`, is not this account's own.
            if grantee == "PUBLIC" {
                return;
            }
            // A routine's name comes after FUNCTION or PROCEDURE.
            let quoted = database.split_once('`').and_then(|(_, name)| name.strip_suffix('`'));
            let name = quoted.unwrap_or(database).replace("``", "`");
            if table == "*" { &mut self.patterns } else { &mut self.names }.insert(name);
        }
    }
}

fn split_unquoted<'a>(text: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let mut quote = None;
    for (at, c) in text.char_indices() {
        match quote {
            Some(open) if c == open => quote = None,
            Some(_) => {}
            None if matches!(c, '`' | '\'') => quote = Some(c),
            None if text[at..].starts_with(separator) => {
                return Some((&text[..at], &text[at + separator.len()..]));
            }
            None => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strings<T: FromIterator<String>>(texts: &[&str]) -> T {
        texts.iter().map(|text| text.to_string()).collect()
    }

    #[test]
    fn finds_an_accounts_databases() {
        let grants = Grants::parse(&strings::<Vec<_>>(&[
            "GRANT `a ON *.* TO b` TO `u`@`%`",
            "GRANT USAGE ON *.* TO `u`@`%` IDENTIFIED BY PASSWORD '*AB'",
            r"GRANT ALL PRIVILEGES ON `shop\_%`.* TO `u`@`%` WITH GRANT OPTION",
            r"GRANT SELECT ON `not\_yet`.* TO `u`@`%`",
            "GRANT SELECT (`x ON y`) ON `we``ird.db`.`t` TO `u`@`%`",
            "GRANT EXECUTE ON PROCEDURE `tools`.`p` TO `u`@`%`",
            "GRANT SELECT ON `test`.* TO PUBLIC",
        ]));
        assert!(grants.global.is_empty());
        let existing: Vec<_> = strings(&["shop_1", "shopx", "test", "tools"]);
        assert_eq!(grants.databases(&existing), strings(&["not_yet", "shop_1", "tools", "we`ird.db"]));
    }

    #[test]
    fn finds_global_privileges() {
        let grants = Grants::parse(&strings::<Vec<_>>(&[
            "GRANT FILE, SHOW DATABASES ON *.* TO `u`@`%` IDENTIFIED VIA unix_socket WITH GRANT OPTION",
            "GRANT BACKUP_ADMIN,CONNECTION_ADMIN ON *.* TO `role`",
            "GRANT PROXY ON ``@`%` TO `u`@`%`",
        ]));
        let expected =
            ["BACKUP_ADMIN", "CONNECTION_ADMIN", "FILE", "GRANT OPTION", "PROXY", "SHOW DATABASES"];
        assert_eq!(grants.global, strings(&expected));
        assert!(grants.by_unix_user);
    }
}
