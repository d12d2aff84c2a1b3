#!/usr/bin/env node
// This file stays in syntax that an old Node can parse, so that such a Node gets one line and no stack.
const REQUIRED_MAJOR = 26;

if (Number.parseInt(process.versions.node) < REQUIRED_MAJOR) {
  console.error(`weir: needs Node ${REQUIRED_MAJOR} or later, and this is Node ${process.versions.node}`);
  process.exitCode = 1;
} else {
  await import('./main.ts');
}
