import type { Schema } from "../api/client";
import { Meter, toneOfUse } from "../controls/Meter";
import { bytes, count, percent, seconds } from "../format/numbers";

type Measure = Schema["Measure"];

const FORMATS = { count, bytes, milliseconds: (amount: number) => seconds(amount / 1000) };

const partOf = ({ measured, allowed }: Measure) => measured / Math.max(allowed, 1);
const spelt = ({ measured, allowed, unit }: Measure) => `${FORMATS[unit](measured)} of ${FORMATS[unit](allowed)}`;

function Bar({ measure }: { measure: Measure }) {
  // A full cache is as it should be.
  return (
    <Meter part={partOf(measure)} tone={measure.limit === "cache_bytes" ? undefined : toneOfUse(partOf(measure))} />
  );
}

export function Use({ measure }: { measure: Measure }) {
  return (
    <span className="use" title={percent(partOf(measure))}>
      {spelt(measure)}
      <Bar measure={measure} />
    </span>
  );
}

export function NearestLimit({ measure }: { measure: Measure }) {
  return (
    <span className="use" title={spelt(measure)}>
      <code className="muted">{measure.limit}</code>
      {percent(partOf(measure))}
      <Bar measure={measure} />
    </span>
  );
}
