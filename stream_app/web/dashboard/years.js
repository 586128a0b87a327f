// The values of the `year` filter: 2020, 2015-2020, 2015-, -2020, none, and an odd year in quotation marks.

const LAST_YEAR = 9999; // The last that a range can name.

// How people write years, and the filter's value for each.
const SPELLINGS = [
  [/^(\d{4}|none|"-?\d+")$/, (value) => value],
  [/^(?:from |between )?(\d{4}) ?(?:-+|\.{2,}|to|until|through|and) ?(\d{4})$/, (first, last) => span(+first, +last)],
  [/^(\d{4}) ?(?:\+|-+|\.{2,}|(?:or|and) later|on(?:wards?)?|(?:-|to) ?(?:now|present))$/, (first) => `${first}-`],
  [/^(?:from|since|>=|≥) ?(\d{4})$/, (first) => `${first}-`],
  [/^(?:-+|\.{2,}|(?:up )?to|until|<=|≤) ?(\d{4})$/, (last) => `-${last}`],
  [/^(\d{4}) (?:or|and) earlier$/, (last) => `-${last}`],
  [/^(?:after|>) ?(\d{4})$/, (year) => span(+year + 1, Infinity)],
  [/^(?:before|<) ?(\d{4})$/, (year) => span(-Infinity, year - 1)],
];

/** Reads a typed list of years and ranges. Gives the filter's `values`, or a `problem` to show. */
export function readYears(text) {
  const plain = text.normalize("NFKC").toLowerCase().replace(/\p{Dash}|~/gu, "-").replace(/\s+/g, " ");
  const parts = plain.split(/[,;]/).map((part) => part.trim().replace(/^years?:? /, ""));
  const values = [];
  for (const part of parts.filter(Boolean)) {
    const [pattern, toValue] = SPELLINGS.find(([each]) => each.test(part)) ?? [];
    // "2018 and 2020" may mean two years or three.
    const value = pattern && !/^\d+ and \d/.test(part) && toValue(...part.match(pattern).slice(1));
    if (!value) return { problem: "Write years with four digits, like 2020, 2015–2020, 2020+ or up to 2020." };
    const [first, last] = endsOf(value);
    if (first > last) return { problem: `That range ends before it starts. Did you mean ${last}–${first}?` };
    values.push(value);
  }
  return { values };
}

/** A record's year can be any number, and the filter takes an odd one only in quotation marks. */
export function yearValue(year) {
  return /^\d{4}$/.test(year) ? `${year}` : `"${year}"`;
}

export function yearsLabel(value) {
  if (value.startsWith('"')) return value.replaceAll('"', "");
  return value
    .replace(/^-(\d+)$/, "up to $1")
    .replace(/^(\d+)-$/, "from $1")
    .replace("-", "–");
}

/** The values that are left of `range` without one `year`, or null if that year is not in it. */
export function withoutYear(range, year) {
  const [first, last] = endsOf(range);
  const [at, end] = endsOf(year);
  if (!(at === end && first <= at && at <= last)) return null;
  const before = first < at && span(first, Math.min(at - 1, LAST_YEAR));
  const after = at < last && span(Math.max(at + 1, 0), last);
  return [before, after].filter(Boolean);
}

/** The first and the last year of a value. There are none for `none`, or for a value that is invalid. */
function endsOf(value) {
  if (/^(\d{4}|"-?\d+")$/.test(value)) return Array(2).fill(Number(value.replaceAll('"', "")));
  const range = value.match(/^(?=.*\d)(\d{4})? *[-–] *(\d{4})?$/);
  return range ? [Number(range[1] ?? -Infinity), Number(range[2] ?? Infinity)] : [];
}

/** The value for these years, or null if the filter cannot name them. */
function span(first, last) {
  if (first > LAST_YEAR || last < 0) return null;
  const digits = (year) => (Number.isFinite(year) ? `${year}`.padStart(4, "0") : "");
  return first === last ? digits(first) : `${digits(first)}-${digits(last)}`;
}
