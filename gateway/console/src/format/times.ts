const formatter = (options: Intl.DateTimeFormatOptions) => {
  const format = new Intl.DateTimeFormat("en-US", { hourCycle: "h23", ...options });
  return (time: Date | string | number) => format.format(new Date(time));
};

const DAY = { month: "short", day: "numeric" } as const;
const MINUTE = { hour: "2-digit", minute: "2-digit" } as const;

export const day = formatter(DAY);
export const minute = formatter(MINUTE);
export const second = formatter({ ...MINUTE, second: "2-digit" });
export const dayAndMinute = formatter({ ...DAY, ...MINUTE });
export const dayAndSecond = formatter({ ...DAY, ...MINUTE, second: "2-digit" });

/** Today's times go without their date. */
export function moment(time: string | number, now = new Date()) {
  const date = new Date(time);
  if (date.toDateString() === now.toDateString()) return second(date);
  return date.getFullYear() === now.getFullYear() ? dayAndMinute(date) : `${day(date)}, ${date.getFullYear()}`;
}

export const rfc3339 = (unixSeconds: number) => new Date(unixSeconds * 1000).toISOString().replace(".000", "");

/** As a `datetime-local` input wants it. */
export const localInput = (unixSeconds: number) =>
  rfc3339(unixSeconds - new Date(unixSeconds * 1000).getTimezoneOffset() * 60).slice(0, -1);
