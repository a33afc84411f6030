import type { ReactNode } from "react";

import { Loaded } from "../controls/states";
import { exact, percent } from "../format/numbers";
import { isFillingIn, type Attempt, type useAnswer } from "./asking";

/** An answer, under a mark if it is not all there. */
export function Answered({
  query,
  children,
}: {
  query: ReturnType<typeof useAnswer>;
  children: (answer: Attempt) => ReactNode;
}) {
  return (
    <Loaded query={query}>
      {(answer) => (
        <>
          {!answer.complete && (
            <div className="notice warn" role="status">
              <p>
                <b>Incomplete:</b> {percent(1 - answer.skipped_rows / answer.total_rows)} of the rows are read.{" "}
                {isFillingIn(answer) ? "Filling in…" : "The tenant's limits let it get no further. Narrow the range."}
              </p>
            </div>
          )}
          {answer.truncated && (
            <p className="notice warn">There are more rows than these {exact(answer.rows.length)}.</p>
          )}
          {children(answer)}
        </>
      )}
    </Loaded>
  );
}
