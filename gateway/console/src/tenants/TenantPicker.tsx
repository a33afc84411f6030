import { useId, useState, type KeyboardEvent } from "react";

import { useGet } from "../api/hooks";
import { VERBATIM } from "../controls/Field";
import { useSettled } from "../controls/useSettled";

const OFFERED = 8;

interface Props {
  value?: string;
  onChange: (tenant: string) => void;
  /** The label of the choice of no tenant, if there is that choice. */
  none?: string;
}

/** Searches on the gateway, since there may be thousands. */
export function TenantPicker({ value, onChange, none }: Props) {
  const id = useId();
  // Undefined while the list is closed.
  const [typed, setTyped] = useState<string>();
  const [place, setPlace] = useState(0);
  const isOpen = typed !== undefined;
  const search = useSettled(typed ?? "", 120);
  const found = useGet(
    "/api/standings",
    { query: { search, by: search ? "name" : "load", limit: OFFERED } },
    { enabled: isOpen },
  );
  const isCurrent = search === typed && !found.isPlaceholderData && !found.isPending;
  const names = [...(none && !typed ? [""] : []), ...(found.data?.tenants.map((tenant) => tenant.name) ?? [])];

  function open(text: string) {
    setTyped(text);
    setPlace(0);
  }

  function choose(name: string) {
    setTyped(undefined);
    onChange(name);
  }

  function onKeyDown(event: KeyboardEvent) {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (move && !isOpen) open("");
    else if (move) setPlace((place + move + names.length) % (names.length || 1));
    // A quick typist's Enter comes before the list has caught up.
    else if (event.key === "Enter" && isOpen) choose((isCurrent ? names[place] : undefined) ?? typed);
    else if (event.key === "Escape") setTyped(undefined);
    else return;
    event.preventDefault();
  }

  return (
    <div className="picker">
      <input
        role="combobox"
        aria-label="Tenant"
        aria-expanded={isOpen}
        aria-controls={id}
        aria-autocomplete="list"
        aria-activedescendant={isOpen ? `${id}-${place}` : undefined}
        placeholder={value ?? none ?? "Choose a tenant"}
        {...VERBATIM}
        value={typed ?? value ?? ""}
        onChange={({ target }) => open(target.value)}
        onClick={() => isOpen || open("")}
        onBlur={() => setTyped(undefined)}
        onKeyDown={onKeyDown}
      />
      {isOpen && (
        <ul id={id} role="listbox" aria-label="Tenants" onMouseDown={(event) => event.preventDefault()}>
          {names.map((name, index) => (
            <li
              key={name}
              id={`${id}-${index}`}
              role="option"
              aria-selected={index === place}
              onClick={() => choose(name)}
            >
              {name || none}
            </li>
          ))}
          {names.length === 0 && (
            <li className="muted">{found.error?.message ?? (isCurrent ? "No tenant matches" : "Searching…")}</li>
          )}
        </ul>
      )}
    </div>
  );
}
