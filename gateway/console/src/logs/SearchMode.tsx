import { useState, type ReactNode } from "react";

import { setParameters } from "../address/parameters";
import { isLasting } from "../api/client";
import { VERBATIM } from "../controls/Field";
import { Form } from "../controls/form";
import { Card } from "../controls/layout";
import { Pager } from "../controls/Pager";
import { Failure } from "../controls/states";
import { useDraft } from "../controls/useDraft";
import { SaveButton } from "../dashboards/SaveButton";
import { exact } from "../format/numbers";
import { Answered } from "./Answered";
import { useAnswer, type Scope } from "./asking";
import { ExportButton } from "./ExportButton";
import { Fields } from "./Fields";
import { FilterChips } from "./filters";
import { Histogram } from "./Histogram";
import { Rows } from "./Rows";
import { inlined, rowsQuery, type Search } from "./sql";

const PAGE = 100;
const MAX_SHOWN = 1000;
const MAX_EXPORTED = 10_000;

export interface ModeProps {
  scope: Scope;
  search: Search;
  refresh: () => void;
  /** The choices of mode and logstore. */
  children: ReactNode;
}

export function SearchMode({ scope, search, refresh, children }: ModeProps) {
  const [text, setText] = useDraft(search.text);
  const [limit, setLimit] = useState(PAGE);
  const rows = useAnswer(scope, rowsQuery(search, limit));
  const tools = (
    <>
      <SaveButton tenant={scope.tenant} sql={inlined(rowsQuery(search, PAGE))} view="table" />
      <ExportButton scope={scope} query={rowsQuery(search, MAX_EXPORTED + 1)} name={search.store.name} />
    </>
  );
  return (
    <div className="stack">
      <form
        className="row"
        role="search"
        onSubmit={(event) => {
          setParameters({ q: new Form(event).text("q") });
          refresh();
        }}
      >
        {children}
        <input
          className="grow code"
          name="q"
          aria-label="Search the logs"
          placeholder='timeout and status >= 500 and not "health check"'
          {...VERBATIM}
          value={text}
          onChange={({ target }) => setText(target.value)}
        />
        <button className="primary">Run</button>
      </form>
      <FilterChips filters={search.filters} />
      {isLasting(rows.error) ? (
        <>
          <Failure error={rows.error} />
          {/\|\s*select\b/i.test(search.text) && <p className="muted">A search with a SELECT runs in the mode SQL.</p>}
        </>
      ) : (
        <>
          <Histogram scope={scope} search={search} />
          <div className="with-side">
            <Card title="Rows" note="the latest first" tools={tools}>
              <Answered query={rows}>
                {(answer) => (
                  <>
                    <Rows result={answer} filters={search.filters} />
                    {answer.rows.length >= limit && (
                      <Pager
                        steps={{ "Show more": limit < MAX_SHOWN && (() => setLimit(Math.min(limit * 3, MAX_SHOWN))) }}
                      >
                        The latest {exact(limit)}
                      </Pager>
                    )}
                  </>
                )}
              </Answered>
            </Card>
            <Fields scope={scope} search={search} />
          </div>
        </>
      )}
    </div>
  );
}
