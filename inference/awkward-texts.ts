/** Model-written texts on which tokenizers that are nearly the same come apart. */
export const AWKWARD_TEXTS = [
  'The quick brown fox jumps over the lazy dog.',
  'Hello',
  "I'm sure they'll say it's WE'VE and not we've, won't they?",
  'two  spaces,   three,\ta tab and a trailing one ',
  'line one\nline two\n\n\nline five\r\nafter a carriage return',
  '1 12 123 1234 12345 1234567890 3.14159 1,000,000 2026-12-25',
  'def f(x):\n    return {"k": [x ** 2, -1]}  # ok\n',
  'https://example.org/a_b?c=d&e=%20#f user@example.org',
  'Wait... what?!?! (yes) [no] {maybe} <tag> --- *** ___',
  'camelCaseName snake_case_name SCREAMING MiXeD',
  'café naïve Ångström façade über señor',
  'Привет, мир! Γειά σου κόσμε.',
  '你好，世界。今天天气很好。',
  'مرحبا بالعالم שלום עולם',
  '“curly” ‘quotes’ — a dash … and €5',
  'thumbs 👍 and a rocket 🚀',
];
