import { readdirSync } from 'node:fs';
import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import ts from 'typescript-eslint';

const forbid = (files, ...patterns) => ({
  files,
  rules: { 'no-restricted-imports': ['error', { patterns }] },
});
const publicIndex = {
  regex: '/streams/(?!index\\.ts$)',
  message: 'Import the library through its public index.',
};
const folders = (...names) => ({
  regex: `^\\.\\.?/(.*/)?(${names.join('|')})/`,
  message: 'Imports point from app to reconcilers to streams, and families do not import each other.',
});
const families = readdirSync(new URL('src/reconcilers', import.meta.url)).filter((name) => name !== 'kinds');

export default defineConfig(
  { ignores: ['dist', 'coverage', '**/node_modules'] },
  js.configs.recommended,
  ts.configs.recommended,
  {
    rules: {
      'no-undef': 'off',
      '@typescript-eslint/no-unused-vars': [
        'error',
        { argsIgnorePattern: '^_', ignoreRestSiblings: true, ignoreUsingDeclarations: true },
      ],
    },
  },
  {
    files: ['src/**/*.{ts,tsx}', 'scripts/**/*.ts'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-unused-vars': [
        'error',
        { argsIgnorePattern: '^_', ignoreRestSiblings: true, ignoreUsingDeclarations: true },
      ],
      'no-restricted-syntax': [
        'error',
        {
          selector:
            "CallExpression[callee.property.name='subscribe'] > :matches(:function, ObjectExpression) CallExpression[callee.property.name='subscribe']",
          message: 'No nested subscribe.',
        },
        {
          selector:
            ":matches(Program, Program > ExportNamedDeclaration) > VariableDeclaration[kind!='const']",
          message: 'No module-level state.',
        },
      ],
    },
  },
  forbid(['src/streams/**'], folders('app', 'kinds', 'reconcilers', 'testing')),
  forbid(['src/page/**'], {
    regex: '^\\.\\./(?!streams/host/inspect/protocol\\.ts$)',
    message: 'The page runs in a browser, and shares only the protocol with the process.',
  }),
  forbid(['src/kinds/**'], folders('app', 'reconcilers', 'testing')),
  forbid(['src/testing/**'], folders('app', 'reconcilers')),
  forbid(['src/app/**'], publicIndex),
  forbid(['src/reconcilers/kinds/**'], publicIndex, folders('app', 'testing', ...families)),
  families.map((family) =>
    forbid(
      [`src/reconcilers/${family}/**`],
      publicIndex,
      folders('app', 'testing', ...families.filter((other) => other !== family)),
    ),
  ),
);
