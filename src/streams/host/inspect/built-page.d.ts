// The module `#page`, which scripts/page.ts builds from src/page.
export const html: string;
export const contentSecurityPolicy: string;
