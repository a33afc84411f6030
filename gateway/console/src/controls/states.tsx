import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";

import { isLasting } from "../api/client";
import { capitalized } from "../format/words";
import { Prose } from "./text";

export function Loading() {
  return (
    <div className="loading" aria-busy="true">
      <span className="unseen">Loading</span>
      <i />
      <i />
      <i />
    </div>
  );
}

export function Empty({ title, children }: { title: string; children?: ReactNode }) {
  return (
    <div className="empty">
      <strong>{title}</strong>
      {children && <div>{children}</div>}
    </div>
  );
}

export function Failure({ error, children }: { error: Error | null; children?: ReactNode }) {
  if (!error) return null;
  return (
    <div className="notice bad" role="alert">
      <p>
        <Prose text={capitalized(error.message)} />
      </p>
      {children}
    </div>
  );
}

/** The loading and error states of a query. Through a passing error, the last answer stays, dimmed. */
export function Loaded<Data>({
  query,
  children,
}: {
  query: UseQueryResult<Data>;
  children: (data: Data) => ReactNode;
}) {
  const { data, error, isPlaceholderData } = query;
  const isFinal = isLasting(error);
  if (data === undefined && !error) return <Loading />;
  return (
    <>
      <Failure error={error}>
        {!isFinal && (
          <button type="button" className="small" onClick={() => void query.refetch()}>
            Try again
          </button>
        )}
      </Failure>
      {data !== undefined && !isFinal && (
        <div className={error || isPlaceholderData ? "loaded stale" : "loaded"} aria-busy={isPlaceholderData}>
          {children(data)}
        </div>
      )}
    </>
  );
}
