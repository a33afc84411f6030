import { useChoice } from "../address/parameters";
import { Select } from "../controls/Field";
import { Card } from "../controls/layout";
import { Incidents, KINDS } from "../incidents/Incidents";
import type { Range } from "../range/range";

const CHOICES = { all: "Every kind", ...KINDS };

export function TenantIncidents({ name, range }: { name: string; range: Range }) {
  const [kind, setKind] = useChoice("kind", CHOICES);
  return (
    <Card
      title="Incidents"
      tools={
        <Select
          aria-label="Kind"
          choices={CHOICES}
          value={kind}
          onChange={({ target }) => setKind(target.value as typeof kind)}
        />
      }
    >
      <Incidents range={range} tenant={name} kind={kind === "all" ? undefined : kind} limit={100} />
    </Card>
  );
}
