import type { ReactNode } from "react";

import { useChange } from "../api/hooks";
import { announce } from "./Announcements";

interface Props {
  act: () => Promise<unknown>;
  /** Announced when it has worked. */
  done?: string;
  look?: string;
  children: ReactNode;
}

/** For a change that needs no second thought. It is never `disabled`, which would drop the keyboard's focus. */
export function ActionButton({ act, done, look, children }: Props) {
  const change = useChange(async () => {
    try {
      await act();
      if (done) announce(done);
    } catch (error) {
      announce((error as Error).message, "bad");
      throw error;
    }
  });
  return (
    <button
      type="button"
      className={look}
      aria-disabled={change.isPending}
      onClick={() => change.isPending || change.mutate()}
    >
      {children}
    </button>
  );
}
