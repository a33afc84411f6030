import { setParameters } from "../address/parameters";
import { DialogButton } from "../controls/Dialog";
import { Field } from "../controls/Field";
import { Segments } from "../controls/Segments";
import { localInput } from "../format/times";
import { MAX_SECONDS, PRESETS, boundsOf, describe, type Range } from "./range";
import { zoomTo } from "./useRange";

const CHOICES = Object.fromEntries(Object.keys(PRESETS).map((preset) => [preset, preset]));

function Ends({ range }: { range: Range }) {
  const { from, to } = boundsOf(range);
  return (
    <>
      <Field label="From" name="from" type="datetime-local" step={1} required defaultValue={localInput(from)} />
      <Field label="To" name="to" type="datetime-local" step={1} required defaultValue={localInput(to)} />
    </>
  );
}

export function RangePicker({ range }: { range: Range }) {
  const isCustom = range.end !== undefined;
  return (
    <Segments label="Time range" choices={CHOICES} value={range.text} onChange={(range) => setParameters({ range })}>
      <DialogButton
        label={isCustom ? describe(boundsOf(range)) : "Custom"}
        look={isCustom ? "chosen" : ""}
        title="Choose a range"
        action="Show"
        onSubmit={(form) => {
          const [from = 0, to = 0] = ["from", "to"].map((end) => new Date(form.text(end)).getTime() / 1000);
          if (to <= from) throw new Error("The range must end after it starts.");
          if (to - from > MAX_SECONDS) throw new Error("A range can be at most 90 days long.");
          zoomTo({ from, to });
        }}
      >
        <Ends range={range} />
      </DialogButton>
    </Segments>
  );
}
