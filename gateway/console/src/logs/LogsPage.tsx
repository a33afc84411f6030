import { setParameters, useChoice, useParameter } from "../address/parameters";
import { ofTenant, type Schema } from "../api/client";
import { useGet } from "../api/hooks";
import { Select } from "../controls/Field";
import { Segments } from "../controls/Segments";
import { Empty, Loaded } from "../controls/states";
import type { Range } from "../range/range";
import { RangePicker } from "../range/RangePicker";
import { useRange } from "../range/useRange";
import { TenantDataPage } from "../tenants/choosing";
import { useScope } from "./asking";
import { useFilters } from "./filters";
import { SearchMode } from "./SearchMode";
import { SqlMode } from "./SqlMode";

const MODES = { search: "Search", sql: "SQL" };

function Explorer({ tenant, range, stores }: { tenant: string; range: Range; stores: Schema["LogstoreView"][] }) {
  const [mode, setMode] = useChoice("mode", MODES);
  const [scope, refresh] = useScope(tenant, range);
  const chosen = useParameter("store");
  const store = stores.find(({ name }) => name === chosen) ?? stores[0]!;
  const search = { store, text: useParameter("q") ?? "", filters: useFilters() };
  const Mode = mode === "sql" ? SqlMode : SearchMode;
  return (
    <Mode key={store.name} scope={scope} search={search} refresh={refresh}>
      <Segments label="Mode" choices={MODES} value={mode} onChange={setMode} />
      <Select
        aria-label="Logstore"
        choices={stores.map(({ name }) => name)}
        value={store.name}
        onChange={({ target }) => setParameters({ store: target.value, filters: "", sql: "" })}
      />
    </Mode>
  );
}

function Logstores({ tenant, range }: { tenant: string; range: Range }) {
  return (
    <Loaded query={useGet("/api/tenants/{name}/logs", ofTenant(tenant))}>
      {(stores) =>
        stores.length > 0 ? (
          <Explorer {...{ tenant, range, stores }} />
        ) : (
          <div className="card">
            <Empty title="No logstores yet">
              The first write makes one: <code>INSERT INTO logs.app (message) VALUES ('hello')</code>
            </Empty>
          </div>
        )
      }
    </Loaded>
  );
}

export function LogsPage() {
  const range = useRange("1h");
  return (
    <TenantDataPage title="Logs" tools={<RangePicker range={range} />}>
      {(tenant) => <Logstores tenant={tenant} range={range} />}
    </TenantDataPage>
  );
}
