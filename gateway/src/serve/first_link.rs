//! The way into the console before anyone has a password.

use std::io::Write;

use super::Endpoints;
use crate::control::{Control, PersonRole};
use crate::http::types::LoginLink;

const NAME: &str = "admin";

/// Only at the first start, since whatever keeps the output could use it; but for the demo until it is not needed.
pub async fn make(control: &Control, is_demo: bool) -> anyhow::Result<Option<LoginLink>> {
    match &control.people().await?[..] {
        [] => drop(control.add_person(NAME.into(), PersonRole::Admin, None).await?),
        [only] if is_demo && only.name == NAME && only.password_hash.is_none() => {}
        _ => return Ok(None),
    }
    Ok(Some(control.make_link(NAME).await?.into()))
}

/// Goes to standard output, apart from the log.
pub fn print(link: Option<LoginLink>, endpoints: &Endpoints) {
    if let Some(link) = link {
        let url = link.url(&endpoints.http);
        _ = writeln!(
            std::io::stdout(),
            "The console, as `{NAME}`. The link works once; `fairgate people link {NAME}` makes another.\n{url}\n"
        );
    }
}
