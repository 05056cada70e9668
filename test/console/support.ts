import { join } from 'node:path';
import axe from 'axe-core';
import type { Browser, Page } from 'playwright-core';
import { expect } from 'vitest';

const LOOKS = [
  { name: 'wide', colorScheme: 'light', viewport: { width: 1280, height: 800 } },
  { name: 'narrow', colorScheme: 'dark', viewport: { width: 390, height: 800 } },
] as const;

/** A visitor with no cookies. `faults` gathers uncaught errors, refusals by the policy and requests to other hosts. */
export async function newVisitor(browser: Browser, baseURL: string, faults: string[]) {
  const context = await browser.newContext({ baseURL, viewport: LOOKS[0].viewport });
  context.setDefaultTimeout(60_000);
  const page = await context.newPage();
  page.on('pageerror', (error) => faults.push(String(error)));
  page.on('dialog', (dialog) => faults.push(`A script opened a dialog: ${dialog.message()}`));
  page.on('request', (request) => request.url().startsWith(baseURL) || faults.push(`It asked ${request.url()}`));
  page.on('console', (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
  return page;
}

export function sees(page: Page, text: string | RegExp, region?: string) {
  const within = region ? page.getByRole('region', { name: region, exact: true }) : page;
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
    const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical');
    expect
      .soft(
        serious.map(({ id, nodes }) => `${id}: ${nodes[0]!.html} ${nodes[0]!.failureSummary}`),
        `${name}, ${look.name}`,
      )
      .toEqual([]);
    expect.soft(await page.evaluate('document.documentElement.scrollWidth'), `${name}'s width`).toBe(viewport.width);
  }
}
