import { api, bodyOf, ofTenant, type Schema } from "../api/client";
import { DialogButton } from "../controls/Dialog";
import { Checkbox, Field } from "../controls/Field";
import { Card } from "../controls/layout";
import { Empty } from "../controls/states";
import { Table } from "../controls/Table";
import { Badge } from "../controls/text";
import { useIsAdmin } from "../session/session";
import { ChangePasswordButton, GeneratedPassword, OptionalPasswordField } from "./passwords";

function AddButton({ tenant }: { tenant: string }) {
  return (
    <DialogButton
      label="Add login"
      title="Add a login"
      action="Add"
      onSubmit={async (form) => {
        const body = {
          name: form.text("name"),
          password: form.optional("password"),
          read_only: form.checked("read_only"),
        };
        const { password } = await bodyOf(api.POST("/api/tenants/{name}/logins", { params: ofTenant(tenant), body }));
        return password && <GeneratedPassword password={password} />;
      }}
    >
      <Field label="Name" name="name" required />
      <OptionalPasswordField />
      <Checkbox label="Read-only" name="read_only" />
    </DialogButton>
  );
}

function RemoveButton({ tenant, login }: { tenant: string; login: string }) {
  return (
    <DialogButton
      label="Remove"
      look="small danger"
      title={`Remove ${login}`}
      action="Remove"
      danger
      onSubmit={async () => {
        await api.DELETE("/api/tenants/{name}/logins/{login}", { params: { path: { name: tenant, login } } });
      }}
    >
      <p>Its connections close, and it can no longer log in.</p>
    </DialogButton>
  );
}

export function Logins({ tenant }: { tenant: Schema["TenantView"] }) {
  const isAdmin = useIsAdmin();
  return (
    <Card
      title="Logins"
      note="each also opens this console"
      tools={isAdmin && !tenant.adopted && <AddButton tenant={tenant.name} />}
    >
      <Table
        rows={tenant.logins}
        rowKey={({ name, host }) => `${name}@${host}`}
        empty={<Empty title="No logins" />}
        columns={[
          { title: "Login", cell: ({ name }) => <b>{name}</b> },
          { title: "From", cell: ({ host }) => (host === "%" ? "Anywhere" : <code>{host}</code>) },
          { title: "Server account", cell: ({ account }) => <code>{account}</code> },
          {
            title: "Access",
            kind: "wide",
            cell: ({ suspended, read_only }) =>
              suspended ? (
                <span className="bad">Suspended: {suspended}</span>
              ) : (
                <Badge>{tenant.adopted ? "As granted" : read_only ? "Read-only" : "Read and write"}</Badge>
              ),
          },
          isAdmin && {
            title: "Actions",
            kind: "actions",
            cell: ({ name }) => (
              <>
                <ChangePasswordButton tenant={tenant} login={name} />
                {name !== tenant.name && !tenant.adopted && <RemoveButton tenant={tenant.name} login={name} />}
              </>
            ),
          },
        ]}
      />
    </Card>
  );
}
