/** The keys that one resource has, and those that it asks for. */
export interface KeyClaim {
  readonly name: string;
  /** The keys that it has written before. It keeps them if it has no new content, or loses a clash. */
  readonly current: readonly string[];
  readonly wanted?: readonly string[];
}

/** The claims that lose, by name. A key stays with its owner, and otherwise goes to the earliest claim. */
export function findClashes(claims: readonly KeyClaim[]): Map<string, { key: string; owner: string }> {
  const lost = new Map<string, { key: string; owner: string }>();
  // A loser keeps the keys that it meant to give up, which can make another lose. So repeat until none is added.
  for (let before = -1; lost.size > before;) {
    before = lost.size;
    const owners = new Map<string, string>();
    for (const { name, current, wanted } of claims) {
      const kept = new Set(lost.has(name) ? current : (wanted ?? current));
      for (const key of current) if (kept.has(key)) owners.set(key, name);
    }
    for (const { name, wanted = [] } of claims) {
      if (lost.has(name)) continue;
      const key = wanted.find((each) => (owners.get(each) ?? name) !== name);
      if (key === undefined) for (const each of wanted) owners.set(each, name);
      else lost.set(name, { key, owner: owners.get(key) ?? '' });
    }
  }
  return lost;
}
