import { useId, type ComponentProps, type ReactNode } from "react";

interface Labels {
  label: string;
  hint?: ReactNode;
}

function Labelled({ label, hint, children }: Labels & { children: (names: ComponentProps<"input">) => ReactNode }) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {children({ id, "aria-describedby": hint ? `${id}-hint` : undefined })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

/** Names and SQL are not prose. */
export const VERBATIM = { autoComplete: "off", autoCapitalize: "off", spellCheck: false };

export function Field({ label, hint, ...input }: Labels & ComponentProps<"input">) {
  return <Labelled {...{ label, hint }}>{(names) => <input {...VERBATIM} {...names} {...input} />}</Labelled>;
}

/** Labels by value, or values that are their own labels. */
export type Choices = Record<string, string> | string[];

export function Select({ choices, ...select }: { choices: Choices } & ComponentProps<"select">) {
  const pairs = Array.isArray(choices) ? choices.map((value) => [value, value]) : Object.entries(choices);
  return (
    <select {...select}>
      {pairs.map(([value, label]) => (
        <option key={value} value={value}>
          {label}
        </option>
      ))}
    </select>
  );
}

export function SelectField({ label, hint, ...select }: Labels & ComponentProps<typeof Select>) {
  return <Labelled {...{ label, hint }}>{(names) => <Select {...(names as object)} {...select} />}</Labelled>;
}

export function Checkbox({ label, ...input }: { label: string } & ComponentProps<"input">) {
  return (
    <label className="checkbox">
      <input type="checkbox" {...input} />
      {label}
    </label>
  );
}

export function DurationField({ endless, usual }: { endless?: string; usual: string }) {
  const choices = {
    "10m": "10 minutes",
    "30m": "30 minutes",
    "1h": "1 hour",
    "6h": "6 hours",
    "1d": "1 day",
    "7d": "7 days",
  };
  return (
    <SelectField
      label="Duration"
      name="duration"
      defaultValue={usual}
      choices={endless ? { ...choices, "": endless } : choices}
    />
  );
}

/** Ctrl+Enter sends its form. */
export function SqlField(area: ComponentProps<"textarea">) {
  return (
    <textarea
      aria-label="SQL"
      name="sql"
      rows={5}
      required
      {...VERBATIM}
      onKeyDown={(event) => {
        if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.form?.requestSubmit();
      }}
      {...area}
    />
  );
}
