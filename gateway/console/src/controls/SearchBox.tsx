import { useEffect, useRef } from "react";

import { setParameters, useParameter } from "../address/parameters";
import { VERBATIM } from "./Field";
import { useDraft } from "./useDraft";

const PAUSE_MILLISECONDS = 150;

interface Props {
  label: string;
  parameter: string;
  /** The parameter that holds the page, since a new search starts on the first. */
  resets?: string;
}

/** Writes to the address at each pause in the typing. */
export function SearchBox({ label, parameter, resets }: Props) {
  const [text, setText] = useDraft(useParameter(parameter) ?? "");
  const timer = useRef<number>(undefined);
  useEffect(() => () => clearTimeout(timer.current), []);
  return (
    <input
      type="search"
      className="search"
      aria-label={label}
      placeholder={label}
      {...VERBATIM}
      value={text}
      onChange={({ target: { value } }) => {
        setText(value);
        clearTimeout(timer.current);
        const search = () => setParameters({ [parameter]: value, ...(resets && { [resets]: "" }) }, { replace: true });
        timer.current = window.setTimeout(search, PAUSE_MILLISECONDS);
      }}
    />
  );
}
