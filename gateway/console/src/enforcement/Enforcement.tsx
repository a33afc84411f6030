import { api } from "../api/client";
import { useGet } from "../api/hooks";
import { ActionButton } from "../controls/ActionButton";
import { DialogButton } from "../controls/Dialog";
import { DurationField, Field } from "../controls/Field";
import { Time } from "../controls/text";
import { useIsAdmin, useIsStaff } from "../session/session";

export function EnforcementBanner({ until }: { until: string }) {
  const reason = useGet("/api/enforcement", {}, { enabled: useIsStaff() }).data?.reason;
  return (
    <div className="notice warn">
      <p>
        <b>
          Enforcement is off until <Time at={until} />.
        </b>{" "}
        Every layer only observes. {reason && `Reason: ${reason}`}
      </p>
      {useIsAdmin() && (
        <ActionButton look="small" act={() => api.DELETE("/api/enforcement/off")} done="The limits are enforced again.">
          Enforce again
        </ActionButton>
      )}
    </div>
  );
}

export function SwitchOffButton() {
  return (
    <DialogButton
      label="Switch enforcement off"
      look="quiet"
      title="Switch enforcement off"
      action="Switch off"
      danger
      onSubmit={async (form) => {
        await api.PUT("/api/enforcement/off", {
          body: { duration: form.text("duration"), reason: form.optional("reason") },
        });
      }}
    >
      <p>Every layer will only observe, for all tenants. Bans and denials that an admin made still hold.</p>
      <DurationField usual="30m" />
      <Field label="Reason" name="reason" hint="Tenants do not see it." />
    </DialogButton>
  );
}
