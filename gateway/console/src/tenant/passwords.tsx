import { api, ofTenant, type Schema } from "../api/client";
import { announce } from "../controls/Announcements";
import { DialogButton } from "../controls/Dialog";
import { Field } from "../controls/Field";
import { Copyable } from "../controls/text";

export function OptionalPasswordField() {
  return (
    <Field label="Password" name="password" type="password" autoComplete="new-password" placeholder="Generate one" />
  );
}

export function GeneratedPassword({ password }: { password: string }) {
  return (
    <>
      <p>Copy the password now. It cannot be shown again.</p>
      <Copyable label="Password" text={password} />
    </>
  );
}

export function ChangePasswordButton({ tenant, login }: { tenant: Schema["TenantView"]; login: string }) {
  return (
    <DialogButton
      label="Change password"
      look="small"
      title={`Change the password of ${login}`}
      action="Change"
      onSubmit={async (form) => {
        const body = { login, password: form.text("password") };
        await api.PATCH("/api/tenants/{name}", { params: ofTenant(tenant.name), body });
        announce("The password is changed.");
      }}
    >
      <Field
        label="New password"
        name="password"
        type="password"
        autoComplete="new-password"
        required
        hint={tenant.adopted && "The one that its account already has on the server."}
      />
    </DialogButton>
  );
}
