// CommonJS, because only `require` is synchronous, on demand, and followed by bundlers.
// eslint-disable-next-line @typescript-eslint/no-require-imports
exports.loadDefinitions = () => require('./generated/definitions.json');
