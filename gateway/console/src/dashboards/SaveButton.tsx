import { useId } from "react";

import type { Schema } from "../api/client";
import { announce } from "../controls/Announcements";
import { DialogButton } from "../controls/Dialog";
import { Field } from "../controls/Field";
import { useSession } from "../session/session";
import { saveDashboard, useDashboards } from "./store";

export function SaveButton({ tenant, ...panel }: { tenant: string } & Omit<Schema["Panel"], "title">) {
  const { may_write } = useSession();
  const { data: dashboards = [] } = useDashboards(tenant, may_write);
  const names = useId();
  if (!may_write) return null;
  return (
    <DialogButton
      label="Save to dashboard"
      look="small"
      title="Save to a dashboard"
      action="Save"
      onSubmit={async (form) => {
        const name = form.text("dashboard").trim();
        const old = dashboards.find((dashboard) => dashboard.name === name) ?? { name, revision: 0, panels: [] };
        await saveDashboard(tenant, { ...old, panels: [...old.panels, { ...panel, title: form.text("title") }] });
        announce(`Saved to ${name}.`);
      }}
    >
      <Field label="Title" name="title" required />
      <Field
        label="Dashboard"
        name="dashboard"
        list={names}
        required
        defaultValue={dashboards[0]?.name}
        hint="A new name makes a new dashboard."
      />
      <datalist id={names}>
        {dashboards.map(({ name }) => (
          <option key={name} value={name} />
        ))}
      </datalist>
    </DialogButton>
  );
}
