import { api, type Schema } from "../api/client";
import { ActionButton } from "../controls/ActionButton";
import { DialogButton } from "../controls/Dialog";
import { DurationField } from "../controls/Field";
import { Badge } from "../controls/text";
import type { Fingerprinted } from "./Sql";

const ROUTE = "/api/tenants/{name}/rules/{fingerprint}";
const RULES = {
  allow: { verb: "Allow", effect: "It will pass whatever its score, and is never stopped as a runaway." },
  deny: { verb: "Deny", effect: "It will be refused in every mode, whatever its literals." },
};

export function RuleBadge({ rule }: { rule: Schema["Verdict"] }) {
  return rule === "allow" ? <Badge tone="good">Allowed</Badge> : <Badge tone="bad">Denied</Badge>;
}

export function RuleButton({ tenant, fingerprint, rule }: Fingerprinted & { rule: Schema["Verdict"] }) {
  const { verb, effect } = RULES[rule];
  return (
    <DialogButton
      label={verb}
      look={rule === "deny" ? "danger" : ""}
      title={`${verb} this statement for ${tenant}`}
      action={verb}
      danger={rule === "deny"}
      onSubmit={async (form) => {
        await api.PUT(ROUTE, {
          params: { path: { name: tenant, fingerprint } },
          body: { rule, duration: form.optional("duration") },
        });
      }}
    >
      <p>{effect}</p>
      <DurationField usual="" endless="Until it is forgotten" />
    </DialogButton>
  );
}

export function ForgetButton({ tenant, fingerprint, look }: Fingerprinted & { look?: string }) {
  return (
    <ActionButton
      look={look}
      act={() => api.DELETE(ROUTE, { params: { path: { name: tenant, fingerprint } } })}
      done="Its score decides again."
    >
      Forget rule
    </ActionButton>
  );
}
