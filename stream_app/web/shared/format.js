// Numbers, times and codes as people read them. A figure that is undefined is a dash, never a zero.

const formatter = (options) => {
  const { format } = new Intl.NumberFormat("en", options);
  return (value) => (value == null ? "–" : format(value).replace("-", "−"));
};

export const count = formatter({ maximumFractionDigits: 0 });
export const compact = formatter({ notation: "compact" });
export const score = formatter({
  minimumFractionDigits: 2,
  maximumFractionDigits: 2,
  signDisplay: "negative",
});
const tenths = formatter({ maximumFractionDigits: 1 });
const share = formatter({ style: "percent", minimumFractionDigits: 1 });
const signed = formatter({ minimumFractionDigits: 1, maximumFractionDigits: 1, signDisplay: "exceptZero" });

export function rate(value) {
  return value < 10 ? tenths(value) : count(value);
}

/** Rounding never turns "a few" into none, or "most" into all. */
export function percent(value) {
  if (value > 0 && value < 0.0005) return "<0.1%";
  if (value < 1 && value >= 0.9995) return ">99.9%";
  return share(value);
}

/** A difference of shares, in percentage points. */
export function points(value) {
  return signed(value == null ? null : 100 * value);
}

/** An estimated count, with the digits that the width of its interval warrants, or two. */
export function roughCount(value, { low, high } = { low: 0, high: 0 }) {
  const unit = 10 ** Math.max(0, `${Math.round(Math.min(value ?? 0, high - low))}`.length - 2);
  return count(value == null ? null : unit * Math.round(value / unit));
}

export function counted(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** "study_design" becomes "Study design". */
export function sentenceCase(code) {
  return code.charAt(0).toUpperCase() + code.slice(1).replaceAll("_", " ");
}

export function duration(seconds) {
  if (seconds < 90) return `${Math.ceil(seconds)} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${tenths(seconds / 3600)} h`;
  return `${count(seconds / 86400)} days`;
}

/** How long an ISO time is before `now`, which is in seconds. */
export function ago(iso, now) {
  const seconds = now - Date.parse(iso) / 1000;
  return seconds < 90 ? "just now" : `${duration(seconds)} ago`;
}

export function clock(unixSeconds) {
  return new Date(unixSeconds * 1000).toLocaleTimeString([], { hourCycle: "h23" });
}

/** A time that the server gave in UTC, to the minute. Harvests are named and summed by that clock. */
export function inUtc(iso) {
  return iso.slice(0, 16).replace("T", " ");
}

export function dateAndTime(iso) {
  return new Date(iso).toLocaleString("en-CA", { dateStyle: "medium", timeStyle: "long", hourCycle: "h23" });
}
