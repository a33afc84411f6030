import { useEffect, useRef, useState, type KeyboardEvent } from "react";
import uPlot from "uplot";

import { dayAndSecond } from "../format/times";
import type { Bounds } from "../range/range";
import { useTheme } from "../shell/theme";
import { plotOptions, type Shape } from "./options";
import { stacked, type Series } from "./series";

interface Props {
  label: string;
  kind: Shape["kind"];
  /** In Unix seconds. */
  times: number[];
  step: number;
  series: Series[];
  /** This and `onZoom` must be the same from one render to the next. */
  format: (value: number) => string;
  onZoom?: (bounds: Bounds) => void;
  height?: number;
}

export function Swatch({ color }: { color: string }) {
  return <i className="swatch" style={{ background: color }} />;
}

export function Chart({ label, kind, times, step, series, format, onZoom, height = 150 }: Props) {
  const host = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(undefined);
  const [point, setPoint] = useState<{ index: number; left: number; isLate: boolean }>();
  const theme = useTheme();
  // The top of a stack is drawn first, and the rest over it.
  const colors = (kind === "bars" ? series.toReversed() : series).map((one) => one.color).join();

  useEffect(() => {
    const element = host.current!;
    const onPoint = (index: number | null, left: number) =>
      setPoint(index === null ? undefined : { index, left, isLate: left > element.clientWidth / 2 });
    const options = plotOptions(
      element,
      { kind, colors: colors.split(","), step, height },
      { format, onPoint, onZoom },
    );
    const made = (plot.current = new uPlot(options, undefined, element));
    const observer = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height }));
    observer.observe(element);
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [kind, colors, step, height, format, onZoom, theme]);

  // New data goes into the same plot, so that a poll does not end a drag.
  useEffect(() => {
    const values = series.map((one) => one.values);
    plot.current!.setData([times, ...(kind === "bars" ? stacked(values).reverse() : values)]);
  }, [times, series, kind, step, height, format, onZoom, theme]);

  function onKeyDown({ key }: KeyboardEvent) {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[key];
    const time = move && times[point ? point.index + move : times.length - 1];
    if (time)
      plot.current!.setCursor({ left: plot.current!.valToPos(time + (kind === "bars" ? step / 2 : 0), "x"), top: 0 });
  }

  const time = point && times[point.index];
  return (
    <figure
      className="chart"
      aria-label={label}
      tabIndex={0}
      onKeyDown={onKeyDown}
      onBlur={() => plot.current!.setCursor({ left: -10, top: -10 })}
    >
      <div ref={host} style={{ height }} />
      {point && time !== undefined && (
        <div className={point.isLate ? "tooltip late" : "tooltip"} style={{ left: point.left }} role="status">
          <b>{dayAndSecond(time * 1000)}</b>
          {series.map(({ label, color, values }, index) => {
            const value = values[point.index];
            return (
              <div key={index}>
                <Swatch color={color} />
                <span>{label}</span>
                {value == null ? "–" : format(value)}
              </div>
            );
          })}
        </div>
      )}
      {series.length > 1 && (
        <figcaption>
          {series.map(({ label, color }, index) => (
            <span key={index}>
              <Swatch color={color} />
              {label}
            </span>
          ))}
        </figcaption>
      )}
    </figure>
  );
}
