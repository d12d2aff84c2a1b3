/** `foo-bar` as `FooBar`. It starts with a capital or `_`, so it is no reserved word. */
export function typeName(text: string): string {
  const words = text.match(/[A-Za-z0-9]+/g) ?? ['Field'];
  return words
    .map((word) => word.charAt(0).toUpperCase() + word.slice(1))
    .join('')
    .replace(/^\d/, '_$&');
}

/** Takes `wanted`, with a number after it if it has been taken. */
export function claim(taken: Set<string>, wanted: string): string {
  let name = wanted;
  for (let count = 2; taken.has(name); count++) name = `${wanted}_${count}`;
  taken.add(name);
  return name;
}

export function propertyKey(name: string): string {
  return /^[A-Za-z_$][\w$]*$/.test(name) ? name : JSON.stringify(name);
}

/** The lines of a doc comment. The description can neither end the comment nor add a tag or a directive to it. */
export function docComment(description: string | null | undefined, ...tags: string[]): string[] {
  const text = (description ?? '')
    .replace(/\r\n?|[\u2028\u2029]/g, '\n')
    .replace(/(?!\n)[\p{Cc}\p{Bidi_Control}]/gu, ' ')
    .replaceAll('*/', '*\\/')
    .replace(/(?<!\w)@|@(?=internal)/g, '\\@')
    .trim();
  const lines = [...(text ? text.split('\n') : []), ...tags];
  if (lines.length < 2) return lines.map((line) => `/** ${line} */`);
  return ['/**', ...lines.map((line) => ` * ${line}`.trimEnd()), ' */'];
}
