/** The API's messages and keys start in lower case. */
export const capitalized = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

export const spaced = (key: string) => capitalized(key.replaceAll("_", " "));

/** A value of unknown type, such as a limit's, on one line. */
export function plain(value: unknown): string {
  if (Array.isArray(value)) return value.map(plain).join(", ");
  return typeof value === "string" ? value : (JSON.stringify(value) ?? "");
}
