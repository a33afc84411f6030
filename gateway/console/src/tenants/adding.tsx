import { TenantLink } from "../address/links";
import { api, bodyOf, type Schema } from "../api/client";
import { useGet } from "../api/hooks";
import { DialogButton } from "../controls/Dialog";
import { Checkbox, Field, SelectField } from "../controls/Field";
import { Prose } from "../controls/text";
import { GeneratedPassword, OptionalPasswordField } from "../tenant/passwords";

export function PlanField({ usual }: { usual: string }) {
  const others = useGet("/api/plans", {}).data?.map((plan) => plan.name) ?? [];
  return <SelectField label="Plan" name="plan" choices={[...new Set([usual, ...others])]} />;
}

export function Warnings({ warnings = [] }: { warnings?: string[] }) {
  return warnings.map((warning) => (
    <div key={warning} className="notice warn">
      <p>
        <Prose text={warning} />
      </p>
    </div>
  ));
}

function Added({ tenant }: { tenant: Schema["AddedTenant"] }) {
  return (
    <>
      <p>
        <TenantLink name={tenant.name} /> is ready, on the plan {tenant.plan}.
      </p>
      {tenant.password && <GeneratedPassword password={tenant.password} />}
      <Warnings warnings={tenant.warnings} />
    </>
  );
}

export function CreateButton() {
  return (
    <DialogButton
      label="Create tenant"
      look="primary"
      title="Create a tenant"
      action="Create"
      onSubmit={async (form) => {
        const body = {
          name: form.text("name"),
          database: form.optional("database"),
          plan: form.text("plan"),
          password: form.optional("password"),
          reuse_database: form.checked("reuse"),
        };
        return <Added tenant={await bodyOf(api.POST("/api/tenants", { body }))} />;
      }}
    >
      <Field label="Name" name="name" required />
      <Field label="Database" name="database" placeholder="The same as the name" />
      <PlanField usual="default" />
      <OptionalPasswordField />
      <Checkbox label="Use the database if it exists" name="reuse" />
    </DialogButton>
  );
}

export function AdoptButton() {
  return (
    <DialogButton
      label="Adopt account"
      title="Adopt an account"
      action="Adopt"
      onSubmit={async (form) => {
        const body = {
          name: form.text("name"),
          password: form.text("password"),
          database: form.optional("database"),
          plan: form.text("plan"),
        };
        return <Added tenant={await bodyOf(api.POST("/api/adoptions", { body }))} />;
      }}
    >
      <p>An account that is on the server becomes a tenant. The account does not change.</p>
      <Field label="User name" name="name" required />
      <Field label="Its password" name="password" type="password" autoComplete="new-password" required />
      <Field label="Database" name="database" placeholder="All that it has grants on" />
      <PlanField usual="observe" />
    </DialogButton>
  );
}
