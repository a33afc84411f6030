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

export function ChangePasswordButton({ tenant: { name, adopted } }: { tenant: Schema["TenantView"] }) {
  return (
    <DialogButton
      label="Change password"
      look="small"
      title={`Change the password of ${name}`}
      action="Change"
      onSubmit={async (form) => {
        await api.PATCH("/api/tenants/{name}", { params: ofTenant(name), body: { password: form.text("password") } });
        announce("The password is changed.");
      }}
    >
      <Field
        label="New password"
        name="password"
        type="password"
        autoComplete="new-password"
        required
        hint={adopted && "The one that its account already has on the server."}
      />
    </DialogButton>
  );
}
