import { useState } from "react";

import { useParameter } from "../address/parameters";
import { api, ofTenant, type Schema } from "../api/client";
import { POLL, useChange, useGet } from "../api/hooks";
import { announce } from "../controls/Announcements";
import { Select } from "../controls/Field";
import { Card } from "../controls/layout";
import { SearchBox } from "../controls/SearchBox";
import { Empty, Failure, Loaded } from "../controls/states";
import { useIsAdmin } from "../session/session";
import { changesOf, type Edits } from "./draft";
import { LimitRow } from "./LimitRow";
import { Proposal } from "./Proposal";

/** The first screen is for quotas, which are changed more often and in more of a hurry. */
const modesLast = (a: Schema["LimitView"], b: Schema["LimitView"]) =>
  Number(a.kind === "mode") - Number(b.kind === "mode");

export function LimitsEditor({ tenant }: { tenant: Schema["TenantView"] }) {
  const isAdmin = useIsAdmin();
  const limits = useGet("/api/limits", {});
  const plans = useGet("/api/plans", {}, { enabled: isAdmin });
  const quotas = useGet("/api/tenants/{name}/quotas", ofTenant(tenant.name), { poll: POLL.live });
  const search = useParameter("find")?.toLowerCase() ?? "";
  const [draft, setDraft] = useState<{ plan?: string; edits: Edits }>({ edits: {} });

  const plan = draft.plan ?? tenant.plan;
  const planValues = plans.data?.find(({ name }) => name === plan)?.limits ?? tenant.limits;
  const proposal = {
    plan: plan === tenant.plan ? undefined : plan,
    limits: changesOf(limits.data ?? [], draft.edits, tenant.overrides, planValues),
  };
  const save = useChange(() => api.PATCH("/api/tenants/{name}", { params: ofTenant(tenant.name), body: proposal }));

  function edit(next: typeof draft) {
    setDraft(next);
    save.reset();
  }

  function onSaved() {
    edit({ edits: {} });
    announce(`Saved the limits of ${tenant.name}.`);
  }

  return (
    <>
      <div className="row">
        <SearchBox label="Find a limit" parameter="find" />
        {plans.data && (
          <label className="row">
            Plan
            <Select
              choices={plans.data.map(({ name }) => name)}
              value={plan}
              onChange={({ target }) => edit({ ...draft, plan: target.value })}
            />
          </label>
        )}
      </div>
      <Failure error={quotas.error ?? plans.error} />
      <Loaded query={limits}>
        {(all) => {
          const found = all
            .filter(({ key, group, description }) => `${key} ${group} ${description}`.toLowerCase().includes(search))
            .sort(modesLast);
          return (
            <form
              className="stack"
              onSubmit={(event) => {
                event.preventDefault();
                save.mutate(undefined, { onSuccess: onSaved });
              }}
            >
              {found.length === 0 && <Empty title="No limit matches" />}
              {[...new Set(found.map(({ group }) => group))].map((group) => (
                <Card key={group} title={group}>
                  {found
                    .filter((limit) => limit.group === group)
                    .map((limit) => (
                      <LimitRow
                        key={limit.key}
                        limit={limit}
                        use={quotas.data?.find((use) => use.limit === limit.key)}
                        planValue={planValues[limit.key]}
                        override={tenant.overrides[limit.key]}
                        edit={draft.edits[limit.key]}
                        isChanged={limit.key in proposal.limits}
                        onEdit={
                          isAdmin
                            ? (text) => edit({ ...draft, edits: { ...draft.edits, [limit.key]: text } })
                            : undefined
                        }
                      />
                    ))}
                </Card>
              ))}
              {/* With no button of its own, Enter in a lone input would send the form. */}
              {(proposal.plan ?? Object.keys(proposal.limits)[0]) ? (
                <Proposal
                  tenant={tenant.name}
                  proposal={proposal}
                  isSaving={save.isPending}
                  error={save.error}
                  onDiscard={() => edit({ edits: {} })}
                />
              ) : (
                <button hidden disabled />
              )}
            </form>
          );
        }}
      </Loaded>
    </>
  );
}
