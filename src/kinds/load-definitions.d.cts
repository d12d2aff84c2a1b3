/** Structural schemas by name. In them, `{ "$ref": NAME }` stands for another. */
export function loadDefinitions(): Readonly<Record<string, unknown>>;
