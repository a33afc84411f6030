import { setParameters, useParameter } from "../address/parameters";
import { POLL } from "../api/hooks";
import { PRESETS, parseRange, rangeText, type Bounds, type Preset, type Range } from "./range";

export const useRange = (usual: Preset): Range => parseRange(useParameter("range")) ?? parseRange(usual)!;

export const zoomTo = (bounds: Bounds) => setParameters({ range: rangeText(bounds) });

export function pollFor({ seconds, end }: Range) {
  if (end === undefined) return seconds <= PRESETS["15m"] ? POLL.live : POLL.slow;
  return end * 1000 > Date.now() ? POLL.slow : undefined;
}
