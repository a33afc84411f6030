import { createContext, use } from "react";

import { useParameter } from "../address/parameters";
import type { Schema } from "../api/client";

export const SessionContext = createContext<Schema["SessionView"] | null>(null);

export const useSession = () => use(SessionContext)!;

export const useIsAdmin = () => useSession().role === "admin";

export const useIsStaff = () => useSession().role !== "tenant";

/** A tenant's own name, or the one that staff have picked. */
export function useChosenTenant() {
  const picked = useParameter("tenant");
  return useSession().tenant ?? picked;
}
