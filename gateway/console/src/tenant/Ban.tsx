import { api, ofTenant, type Schema } from "../api/client";
import { ActionButton } from "../controls/ActionButton";
import { announce } from "../controls/Announcements";
import { DialogButton } from "../controls/Dialog";
import { DurationField, Field } from "../controls/Field";
import { Time } from "../controls/text";
import { capitalized } from "../format/words";
import { useIsAdmin } from "../session/session";

const lift = (name: string) => api.DELETE("/api/tenants/{name}/ban", { params: ofTenant(name) });

export function BanButton({ name, isBanned, look }: { name: string; isBanned: boolean; look?: string }) {
  if (!useIsAdmin()) return null;
  if (isBanned) {
    return (
      <ActionButton look={look} act={() => lift(name)} done={`The ban on ${name} is lifted.`}>
        Unban
      </ActionButton>
    );
  }
  return (
    <DialogButton
      label="Ban"
      look={look}
      title={`Ban ${name}`}
      action="Ban"
      danger
      onSubmit={async (form) => {
        const body = { reason: form.optional("reason"), duration: form.optional("duration") };
        await api.PUT("/api/tenants/{name}/ban", { params: ofTenant(name), body });
        announce(`Banned ${name}.`);
      }}
    >
      <p>Its logins and statements are refused until the ban ends.</p>
      <Field label="Reason" name="reason" hint="The tenant sees it in its errors." />
      <DurationField usual="10m" endless="Until it is lifted" />
    </DialogButton>
  );
}

export function BanTerms({ ban }: { ban: Schema["BanView"] }) {
  return (
    <p>
      <b>
        Banned {ban.automatic ? "automatically" : "by an admin"} until{" "}
        {ban.until ? <Time at={ban.until} /> : "it is lifted"}.
      </b>{" "}
      {capitalized(ban.reason)}
    </p>
  );
}

export function Penalties({ tenant: { name, ban, usage } }: { tenant: Schema["TenantView"] }) {
  const isAdmin = useIsAdmin();
  return (
    <>
      {ban && (
        <div className="notice bad">
          <BanTerms ban={ban} />
        </div>
      )}
      {usage.throttled_until && (
        <div className="notice warn">
          <p>
            <b>
              Throttled until <Time at={usage.throttled_until} />.
            </b>{" "}
            Its slow statements run one at a time.
          </p>
          {isAdmin && !ban && (
            <ActionButton look="small" act={() => lift(name)} done="The throttle is lifted.">
              Lift
            </ActionButton>
          )}
        </div>
      )}
    </>
  );
}
