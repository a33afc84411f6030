//! What fairgate needs of its administrator's account, and what stops working without it.

use super::Session;
use super::accounts::TENANT_PRIVILEGES;
use crate::control::error::{ControlError, Result};

/// Global privileges that the account lacks for one purpose.
pub struct Lack {
    pub privileges: Vec<&'static str>,
    pub purpose: &'static str,
}

impl Session {
    /// Without this, a failed `create` could not even undo itself.
    pub(in crate::control) async fn check_can_manage_accounts(&mut self) -> Result<()> {
        if self.grants().await?.has("CREATE USER") {
            return Ok(());
        }
        let message = "fairgate's backend account lacks CREATE USER; grant it that, \
                       or make the account by hand and use `fairgate tenant adopt`";
        Err(ControlError::Backend { code: None, message: message.into() })
    }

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
