//! The API's answers as text for people. Scripts should use `--json`.

use bytesize::ByteSize;
use comfy_table::{Table, presets};
use fairgate_config::Limits;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use secrecy::ExposeSecret;
use serde_json::Value;

use crate::admission::grouped;
use crate::http::types::*;

pub fn added(added: AddedTenant) -> String {
    let TenantSummary { name, plan, adopted, databases, .. } = &added.tenant.summary;
    let verb = if *adopted { "Adopted" } else { "Created" };
    let mut lines =
        vec![format!("{verb} tenant {name} on plan {plan}, with database {}.", databases.join(", "))];
    for login in added.tenant.logins.iter().filter(|login| login.host != "%") {
        lines.push(format!("Its clients may connect from {}.", login.host));
    }
    lines.extend(added.password.map(shown_once));
    lines.extend(added.warnings.iter().map(|warning| format!("Warning: {warning}.")));
    lines.join("\n")
}

pub fn adoptions(AdoptionReport { dry_run, adopted, skipped, warnings }: AdoptionReport) -> String {
    let verb = if dry_run { "Would adopt" } else { "Adopted" };
    let users: usize = adopted.values().map(Vec::len).sum();
    let summary =
        format!("{verb} {users} users into {} tenants. Skipped {} accounts.", adopted.len(), skipped.len());
    let adopted = adopted.into_iter().map(|(tenant, users)| [tenant, users.join(", ")]).collect();
    let skipped = skipped.into_iter().map(Into::into).collect();
    let tables: [(_, Vec<[String; 2]>); 2] =
        [(["TENANT", "USERS"], adopted), (["SKIPPED", "BECAUSE IT"], skipped)];
    let tables = tables.into_iter().filter(|(_, rows)| !rows.is_empty());
    let tables =
        tables.map(|(header, rows)| table([header.map(String::from)].into_iter().chain(rows)) + "\n");
    let warnings = warnings.iter().map(|warning| format!("Warning: {warning}."));
    tables.chain(warnings).chain([summary]).collect::<Vec<_>>().join("\n")
}

pub fn added_login(AddedLogin { name, read_only, password }: AddedLogin) -> String {
    let added = format!("Added {}login {name}.", if read_only { "read-only " } else { "" });
    [added].into_iter().chain(password.map(shown_once)).collect::<Vec<_>>().join("\n")
}

pub fn logins(logins: Vec<LoginView>) -> String {
    let header = ["LOGIN", "FROM", "ON THE SERVER", "NOTE"].map(String::from);
    let rows = logins.into_iter().map(|login| {
        let note = login_note(&login);
        [login.name, login.host, login.account, note]
    });
    table([header].into_iter().chain(rows))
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
    for login @ LoginView { name, host, account, .. } in &view.logins {
        facts.push(("Login", format!("{name} from {host}, on the server {account}  {}", login_note(login))));
    }
    facts.extend([
        (
            "Banned",
            ban.as_ref().map_or("no".into(), |ban| format!("{}: {}", ban_end(ban), printable(&ban.reason))),
        ),
        (
            "Connections",
            format!("{} client, {} backend", usage.client_connections, usage.backend_connections),
        ),
        ("Statements", format!("{} running, {} queued", usage.running, usage.queued)),
        ("Time sum", format!("{:.3} s", usage.time_sum_seconds)),
        ("Slow", format!("{} statements, {:.1} s", usage.slow_statements, usage.slow_seconds)),
        ("Size", size(usage.bytes)),
        ("Key-value", kv_usage(&view)),
    ]);
    facts.extend(
        usage.throttled_until.iter().map(|end| ("Throttled", format!("until {end}, in place of a ban"))),
    );
    facts.extend(usage.pinned.iter().map(|(reason, clients)| ("Pinned", format!("{clients} by {reason}"))));
    facts.extend(rule_lines(&view));
    let off = |until| ("Enforcement", format!("off until {until}, so every layer only observes"));
    facts.extend(view.enforcement_off_until.as_ref().map(off));

    let limits = Limits::KEYS.iter().filter_map(|(key, _)| {
        let source = if view.overrides.contains_key(*key) { "tenant" } else { "plan" };
        Some([key.to_string(), plain(view.limits.get(*key)?), source.into()])
    });
    let limits = table([["LIMIT", "VALUE", "FROM"].map(String::from)].into_iter().chain(limits));
    format!("{}\n\n{limits}", table(facts.into_iter().map(|(label, fact)| [label.into(), fact])))
}

fn kv_usage(view: &TenantView) -> String {
    let Some((bytes, records)) = view.summary.usage.kv_bytes.zip(view.summary.usage.kv_records) else {
        return "unknown while the store is not open".into();
    };
    let max_bytes = view.limits.get("max_kv_bytes").map_or("-".into(), plain);
    let max_records = view.limits.get("max_kv_records").and_then(Value::as_u64).map_or("-".into(), grouped);
    format!("{} of {max_bytes}, {} of {max_records} records", ByteSize(bytes), grouped(records))
}

pub fn changed(view: TenantView) -> String {
    let own: Vec<_> = view.overrides.iter().map(|(key, value)| format!("{key}={}", plain(value))).collect();
    let own = if own.is_empty() { "no limits of its own".into() } else { own.join(", ") };
    format!("Changed tenant {}: plan {}, with {own}.", view.summary.name, view.summary.plan)
}

pub fn changed_with_password(view: TenantView) -> String {
    format!("{}\nIts password is changed.", changed(view))
}

pub fn unbanned(UnbannedTenant { tenant, lifted }: UnbannedTenant) -> String {
    let name = tenant.summary.name;
    if lifted {
        format!("Lifted the ban on tenant {name}.")
    } else {
        format!("Tenant {name} was not banned.")
    }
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
    table(rule_lines(&view).map(|(verdict, rule)| [verdict.into(), rule]))
}

fn rule_lines(view: &TenantView) -> impl Iterator<Item = (&'static str, String)> {
    view.rules.iter().map(|(fingerprint, verdict)| {
        let until =
            view.rules_until.get(fingerprint).map_or(String::new(), |until| format!(" until {until}"));
        (verdict_word(*verdict), format!("{fingerprint}{until}"))
    })
}

pub fn dropped(dropped: DroppedTenant) -> String {
    let kv = match (&dropped.kv_id, dropped.data_dropped) {
        (None, _) => String::new(),
        (Some(_), true) => {
            "\nIts key-value data and logs are erased; the space is freed in the background.".into()
        }
        (Some(id), false) => format!("\nKept its key-value data and logs as {id}; see `fairgate kv kept`."),
    };
    dropped_databases(dropped) + &kv
}

fn dropped_databases(DroppedTenant { name, databases, data_dropped, kept, .. }: DroppedTenant) -> String {
    let databases = databases.join(", ");
    if data_dropped || databases.is_empty() {
        let data =
            if databases.is_empty() { String::new() } else { format!(" and its database {databases}") };
        let kept = kept.iter().map(|(database, reason)| format!("\nKept database {database}: {reason}."));
        return format!("Dropped tenant {name}{data}.{}", kept.collect::<String>());
    }
    format!(
        "Dropped tenant {name} and kept its database {databases}.\n\
         `fairgate tenant create --reuse-database` gives a kept database to a new tenant."
    )
}

fn shown_once(password: Password) -> String {
    format!("Password (shown once): {}", password.0.expose_secret())
}

fn login_note(login: &LoginView) -> String {
    match &login.suspended {
        Some(reason) => format!("not served: it {reason}"),
        None if login.read_only => "read-only".into(),
        None => String::new(),
    }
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

/// A tenant chooses its tables' names, which must not drive the DBA's terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

pub fn table<const N: usize>(rows: impl Iterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

/// On standard error, if that is a terminal.
pub fn progress_bar(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear)
}

pub fn bytes_bar(verb: &str, size: Option<u64>) -> ProgressBar {
    let progress = if size.is_some() { "{wide_bar} {bytes}/{total_bytes}, {eta} left" } else { "{bytes}" };
    let bar = progress_bar(&format!("{verb} {progress}"));
    size.inspect(|size| bar.set_length(*size));
    bar
}
