// `npm run docs`: rewrites the generated parts of the manual. It runs in the project's root.
import { writeFileSync } from 'node:fs';
import { PAGES, regenerate } from './pages.js';

for (const page of PAGES) {
  writeFileSync(page.path, await regenerate(page));
  console.log(`Wrote ${page.path}`);
}
