import { navigate } from "wouter/use-browser-location";

import { api, bodyOf, ofTenant, type Schema } from "../api/client";
import { announce } from "../controls/Announcements";
import { DialogButton } from "../controls/Dialog";
import { Checkbox, Field } from "../controls/Field";

export function DropButton({ tenant: { name, databases } }: { tenant: Schema["TenantView"] }) {
  return (
    <DialogButton
      label="Drop"
      look="danger"
      title={`Drop ${name}`}
      action="Drop tenant"
      danger
      onSubmit={async (form) => {
        if (form.text("name") !== name) throw new Error(`Type \`${name}\` to drop it.`);
        const params = { ...ofTenant(name), query: { drop_data: form.checked("data") } };
        const { kept } = await bodyOf(api.DELETE("/api/tenants/{name}", { params }));
        const spared = Object.entries(kept).map(([database, reason]) => ` Kept ${database}: ${reason}.`);
        announce(`Dropped ${name}.${spared.join("")}`);
        navigate("/tenants");
      }}
    >
      <p>Its connections close, and its logins stop working here. This cannot be undone.</p>
      <Field label="Type its name to confirm" name="name" required />
      <Checkbox label={`Also erase its logs, key-value data and databases (${databases.join(", ")})`} name="data" />
    </DialogButton>
  );
}
