//! The API's answers as text for people. Scripts should use `--json`.

use bytesize::ByteSize;
use comfy_table::{Table, presets};
use fairgate_config::Limits;
use secrecy::ExposeSecret;
use serde_json::Value;

use crate::http::types::*;

pub fn added(added: AddedTenant) -> String {
    let TenantSummary { name, plan, adopted, databases, .. } = &added.tenant.summary;
    let verb = if *adopted { "Adopted" } else { "Created" };
    let mut lines =
        vec![format!("{verb} tenant {name} on plan {plan}, with database {}.", databases.join(", "))];
    for login in added.tenant.logins.iter().filter(|login| login.host != "%") {
        lines.push(format!("Its clients may connect from {}.", login.host));
    }
    lines.extend(
        added.password.map(|password| format!("Password (shown once): {}", password.0.expose_secret())),
    );
    lines.extend(added.warnings.iter().map(|warning| format!("Warning: {warning}.")));
    lines.join("\n")
}

pub fn list(tenants: Vec<TenantSummary>) -> String {
    if tenants.is_empty() {
        return "No tenants. Add one with `fairgate tenant create NAME`.".into();
    }
    let header = ["NAME", "PLAN", "DATABASES", "CLIENTS", "RUNNING", "SIZE", "BANNED"].map(String::from);
    let rows = tenants.into_iter().map(|TenantSummary { name, plan, databases, ban, usage, .. }| {
        let banned = ban.as_ref().map_or("no".into(), ban_end);
        let (clients, running) = (usage.client_connections.to_string(), usage.running.to_string());
        [name, plan, databases.join(", "), clients, running, size(usage.bytes), banned]
    });
    table([header].into_iter().chain(rows))
}

pub fn tenant(view: TenantView) -> String {
    let TenantSummary { name, plan, adopted, databases, created_at, ban, usage, .. } = &view.summary;
    let mut facts = vec![
        ("Tenant", name.clone()),
        (if *adopted { "Adopted" } else { "Created" }, created_at.clone()),
        ("Plan", plan.clone()),
        ("Databases", databases.join(", ")),
    ];
    for LoginView { name, host, account } in &view.logins {
        facts.push(("Login", format!("{name} from {host}, on the server {account}")));
    }
    facts.extend([
        ("Banned", ban.as_ref().map_or("no".into(), |ban| format!("{}: {}", ban_end(ban), ban.reason))),
        (
            "Connections",
            format!("{} client, {} backend", usage.client_connections, usage.backend_connections),
        ),
        ("Statements", format!("{} running, {} queued", usage.running, usage.queued)),
        ("Time sum", format!("{:.3} s", usage.time_sum_seconds)),
        ("Slow", format!("{} statements, {:.1} s", usage.slow_statements, usage.slow_seconds)),
        ("Size", size(usage.bytes)),
    ]);
    facts.extend(usage.pinned.iter().map(|(reason, clients)| ("Pinned", format!("{clients} by {reason}"))));
    facts.extend(
        view.rules.iter().map(|(fingerprint, verdict)| (verdict_word(*verdict), fingerprint.clone())),
    );

    let limits = Limits::KEYS.iter().filter_map(|(key, _)| {
        let source = if view.overrides.contains_key(*key) { "tenant" } else { "plan" };
        Some([key.to_string(), plain(view.limits.get(*key)?), source.into()])
    });
    let limits = table([["LIMIT", "VALUE", "FROM"].map(String::from)].into_iter().chain(limits));
    format!("{}\n\n{limits}", table(facts.into_iter().map(|(label, fact)| [label.into(), fact])))
}

pub fn changed(view: TenantView) -> String {
    let own: Vec<_> = view.overrides.iter().map(|(key, value)| format!("{key}={}", plain(value))).collect();
    let own = if own.is_empty() { "no limits of its own".into() } else { own.join(", ") };
    format!("Changed tenant {}: plan {}, with {own}.", view.summary.name, view.summary.plan)
}

pub fn ban(view: TenantView) -> String {
    match &view.summary.ban {
        Some(ban) => format!("Tenant {} is banned {}: {}", view.summary.name, ban_end(ban), ban.reason),
        None => format!("Tenant {} is not banned.", view.summary.name),
    }
}

pub fn rules(view: TenantView) -> String {
    if view.rules.is_empty() {
        return format!("Tenant {} has no rules.", view.summary.name);
    }
    table(view.rules.into_iter().map(|(fingerprint, verdict)| [verdict_word(verdict).into(), fingerprint]))
}

pub fn dropped(DroppedTenant { name, databases, data_dropped }: DroppedTenant) -> String {
    let databases = databases.join(", ");
    if data_dropped {
        return format!("Dropped tenant {name} and its database {databases}.");
    }
    format!(
        "Dropped tenant {name} and kept its database {databases}.\n\
         `fairgate tenant create --reuse-database` gives a kept database to a new tenant."
    )
}

fn ban_end(ban: &BanView) -> String {
    format!("until {}", ban.until.as_deref().unwrap_or("lifted"))
}

fn verdict_word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Allow => "Allowed",
        Verdict::Deny => "Denied",
    }
}

fn size(bytes: Option<u64>) -> String {
    bytes.map_or("-".into(), |bytes| ByteSize(bytes).to_string())
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

fn table<const N: usize>(rows: impl Iterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}
