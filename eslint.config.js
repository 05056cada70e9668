import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

const PLAIN_DECLARATIONS = [
  {
    selector: 'SpreadElement > :matches(ObjectExpression, ArrayExpression).argument',
    message: 'Write the members in place.',
  },
  {
    selector: "VariableDeclarator[id.type='ArrayPattern'] > ArrayExpression.init:not(:has(> SpreadElement))",
    message: 'Declare each variable by itself.',
  },
  {
    // A swap of two elements is fine.
    selector:
      "AssignmentExpression[left.type='ArrayPattern']:not([left.elements.0.computed=true]) > ArrayExpression.right",
    message: 'Assign each variable by itself.',
  },
];

/** Selects `x === 'text'`, `switch (x)` and `['text'].includes(x)`, where x is a variable or property of this name. */
function literalTestsOf(name) {
  const at = (place) =>
    `:matches([${place}.name=${name}], [${place}.property.name=${name}], [${place}.expression.property.name=${name}])`;
  return [
    `BinaryExpression[operator=/^[!=]==$/]${at('left')}[right.raw=/^'/]`,
    `BinaryExpression[operator=/^[!=]==$/]${at('right')}[left.raw=/^'/]`,
    `SwitchStatement${at('discriminant')}`,
    `CallExpression[callee.object.type='ArrayExpression']${at('arguments.0')}`,
  ];
}

const NO_ENGINE_NAMES = {
  selector: [
    ...literalTestsOf('engine'),
    // The jobs are programs too, and "llama.cpp" is also a converter, a type of recipe and a tool.
    ...literalTestsOf('program').map((test) => `${test}:not([right.value=/^(convert|quality|load)$/])`),
    'BinaryExpression > Literal[value=/^(vllm|llama-server)$/]',
    `BinaryExpression:not([left.name=/^(converter|tool)$/], [left.property.name=/^(converter|type)$/]) > Literal[value='llama.cpp']`,
  ].join(', '),
  message: "Do not test an engine's name or its program's. Ask the engine: see Engine in adapters/engine/engine.ts.",
};

const NO_RUNTIME_NAMES = {
  selector: literalTestsOf('runtime').join(', '),
  message: "Do not test a runtime's name. Ask what it is: see domain/workload/runtimes.ts.",
};

export default defineConfig(
  { ignores: ['dist'] },
  js.configs.recommended,
  {
    rules: {
      'no-restricted-syntax': ['error', ...PLAIN_DECLARATIONS],
    },
  },
  {
    files: ['**/*.{ts,tsx}'],
    ignores: ['test/**', 'bench/**'],
    rules: { 'no-restricted-syntax': ['error', ...PLAIN_DECLARATIONS, NO_ENGINE_NAMES, NO_RUNTIME_NAMES] },
  },
  {
    // The schema knows which runtimes a section of the settings is for.
    files: ['domain/settings/*.ts'],
    rules: { 'no-restricted-syntax': ['error', ...PLAIN_DECLARATIONS, NO_ENGINE_NAMES] },
  },
  {
    files: ['**/*.js'],
    languageOptions: { globals: { process: 'readonly', console: 'readonly', URL: 'readonly' } },
  },
  {
    files: ['**/*.{ts,tsx}'],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: {
      parserOptions: { project: ['./tsconfig.lint.json', './web/tsconfig.json'], tsconfigRootDir: import.meta.dirname },
    },
    rules: {
      eqeqeq: 'error',
      '@typescript-eslint/no-floating-promises': ['error', { ignoreVoid: false }],
      '@typescript-eslint/explicit-module-boundary-types': 'error',
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true, argsIgnorePattern: '^_' }],
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
    },
  },
  {
    // Tests carry no annotations, so the rules that follow `any` around would only be noise there.
    files: ['test/**/*.ts'],
    rules: Object.fromEntries(
      [
        'explicit-module-boundary-types',
        'no-unsafe-argument',
        'no-unsafe-assignment',
        'no-unsafe-call',
        'no-unsafe-member-access',
        'no-unsafe-return',
      ].map((rule) => [`@typescript-eslint/${rule}`, 'off']),
    ),
  },
);
