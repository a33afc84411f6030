//! What fairgate needs of its administrator's account, and what stops working without it.

use super::Session;
use super::accounts::TENANT_PRIVILEGES;
use crate::control::error::Result;

/// Global privileges that the account lacks for one purpose.
pub struct Lack {
    pub privileges: Vec<&'static str>,
    pub purpose: &'static str,
}

impl Session {
    pub async fn lacking_privileges(&mut self) -> Result<Vec<Lack>> {
        let grants = self.grants().await?;
        let kill = if self.is_mariadb().await? { "CONNECTION ADMIN" } else { "CONNECTION_ADMIN" };
        let needs: [(&[&str], _); 5] = [
            (&["PROCESS"], "to tell a slow statement from a waiting one"),
            (if grants.has("SUPER") { &[] } else { &[kill] }, "to stop a tenant's runaway statement"),
            (&["SELECT"], "to see table sizes, for scores and size limits"),
            (&["CREATE USER", "GRANT OPTION"], "to create and drop tenants' accounts"),
            (&TENANT_PRIVILEGES, "to create tenants' databases and grant them everything there"),
        ];
        let lacks = needs.into_iter().map(|(needed, purpose)| Lack {
            privileges: needed.iter().copied().filter(|privilege| !grants.has(privilege)).collect(),
            purpose,
        });
        Ok(lacks.filter(|lack| !lack.privileges.is_empty()).collect())
    }
}
