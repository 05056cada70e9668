import { join } from 'node:path';
import axe from 'axe-core';
import type { Browser, Page } from 'playwright-core';
import { expect } from 'vitest';
import { until } from '../support/until.js';

export const PHONE = { width: 390, height: 800 };
const MOST_TABS = 200;

const LOOKS = [
  { name: 'wide', colorScheme: 'light', viewport: { width: 1280, height: 800 } },
  { name: 'narrow', colorScheme: 'dark', viewport: PHONE },
] as const;

/** A visitor with no cookies. `faults` gathers uncaught errors, refusals by the policy and requests to other hosts. */
export async function newVisitor(browser: Browser, baseURL: string, faults: string[]) {
  const context = await browser.newContext({ baseURL, viewport: LOOKS[0].viewport, ignoreHTTPSErrors: true });
  context.setDefaultTimeout(60_000);
  const page = await context.newPage();
  page.on('pageerror', (error) => faults.push(String(error)));
  page.on('dialog', (dialog) => faults.push(`A script opened a dialog: ${dialog.message()}`));
  page.on('request', (request) => request.url().startsWith(baseURL) || faults.push(`It asked ${request.url()}`));
  page.on('console', (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
  return page;
}

export const region = (page: Page, name: string) => page.getByRole('region', { name, exact: true });
export const field = (page: Page, label: string) =>
  page.getByLabel(label, { exact: true }).and(page.locator('input, select, textarea'));
export const textOf = (page: Page) => page.getByRole('main').innerText();

/** What is said under the field, once it is marked. */
export async function faultOf(page: Page, label: string, { isFocused = false } = {}) {
  const marked = field(page, label).and(page.locator(`[aria-invalid=true]${isFocused ? ':focus' : ''}`));
  return page.locator(`[id="${await marked.getAttribute('aria-describedby')}"]`).textContent();
}

/** Presses Tab until the link, button or field of that name has the focus, and then `key`. */
export async function tabTo(page: Page, name: string, key?: string) {
  const named = `[...(document.querySelector('dialog') ?? document).querySelectorAll('a, button, input, select, textarea')]
    .filter((each) => (each.labels?.[0] ?? each).textContent.trim() === ${JSON.stringify(name)})`;
  await until(`${name} is on the page`, () => page.evaluate(`${named}.length`));
  for (let tabs = 0; !(await page.evaluate(`${named}.includes(document.activeElement)`)); tabs++) {
    expect(tabs, `Tab never reaches ${name}`).toBeLessThan(MOST_TABS);
    await page.keyboard.press('Tab');
  }
  if (key) await page.keyboard.press(key);
}

export function sees(page: Page, text: string | RegExp, name?: string) {
  const within = name ? region(page, name) : page;
  return within.getByText(text).filter({ visible: true }).first().waitFor();
}

export function press(page: Page, name: string) {
  const options = { name, exact: true };
  return page.getByRole('button', options).or(page.getByRole('link', options)).click();
}

/** Checks the page wide and light, and narrow and dark. With SCREENSHOTS set to a folder, it keeps their pictures. */
export async function expectUsable(page: Page, name: string) {
  await page.evaluate(axe.source);
  for (const { colorScheme, viewport, ...look } of [...LOOKS].reverse()) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(viewport);
    const { violations } = await page.evaluate<axe.AxeResults>("axe.run({ resultTypes: ['violations'] })");
    const folder = process.env.SCREENSHOTS;
    if (folder)
      await page.screenshot({ path: join(folder, `${name}-${look.name}.png`), fullPage: true, caret: 'initial' });
    expect
      .soft(
        violations.map(({ id, nodes }) => `${id}: ${nodes[0]!.html} ${nodes[0]!.failureSummary}`),
        `${name}, ${look.name}`,
      )
      .toEqual([]);
    expect.soft(await page.evaluate('document.documentElement.scrollWidth'), `${name}'s width`).toBe(viewport.width);
  }
}
