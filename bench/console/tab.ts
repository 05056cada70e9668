import type { Browser, Page } from 'playwright-core';
import type { Server } from './server.js';

/** An element, by a selector and some of its text. */
export type Sign = [selector: string, text?: string];

/** Runs `use` in a new profile, so with an empty cache, that is signed in. */
export async function withTab<Result>(
  browser: Browser,
  { url, apiKey }: Server,
  use: (page: Page) => Promise<Result>,
): Promise<Result> {
  const context = await browser.newContext({ baseURL: url, viewport: { width: 1440, height: 900 } });
  try {
    await context.request.post('/api/session', { headers: { authorization: `Bearer ${apiKey}` } });
    return await use(await context.newPage());
  } finally {
    await context.close();
  }
}

/** Milliseconds from the start of the navigation until a frame with all the signs has been drawn. */
export function untilDrawn(page: Page, ...signs: Sign[]): Promise<number> {
  // As text, since this folder is compiled without the browser's types.
  return page.evaluate<number>(`new Promise((resolve, reject) => {
    const signs = ${JSON.stringify(signs)};
    const isThere = ([selector, text = '']) =>
      [...document.querySelectorAll(selector)].some((element) => element.textContent.includes(text));
    const look = () =>
      signs.every(isThere) ? setTimeout(() => resolve(performance.now())) : requestAnimationFrame(look);
    requestAnimationFrame(look);
    setTimeout(() => reject(new Error('The page never showed ' + signs.join(' and '))), 30000);
  })`);
}
