import type { CapacityReport } from '../../../client/api.js';
import { amount as inWords } from '../../../domain/capacity/queue.js';
import { formatBytes } from '../../../domain/support/figures.js';
import { stageTitle } from '../../submission/view/stage.js';
import type { Colors } from '../../support/view/terminal.js';
import { duration, factTable, oneLine, table, wrapped, type Fact } from '../../support/view/text.js';

type Claim = CapacityReport['claims'][number];

// Past the column of places.
const INDENT = ' '.repeat(9);

export function capacityText({ limits, used, claims }: CapacityReport, colors: Colors, now = Date.now()): string {
  const { bold, dim } = colors;
  const resources = [...new Set(['engines', 'memory', ...Object.keys({ ...limits, ...used })])].map((name): Fact => {
    const limit = limits[name];
    const inUse = amount(name, used[name] ?? 0);
    return [
      oneLine(name),
      limit === undefined ? `${inUse} in use, no limit` : `${inUse} of ${amount(name, limit)} in use`,
    ];
  });
  const cells = (claim: Claim): string[] => [
    oneLine(claim.submission_id),
    oneLine(claim.developer_uid),
    stageTitle(claim.stage),
    needsText(claim),
    duration(Math.max(0, now - Date.parse(claim.since)) / 1000),
  ];

  const granted = claims.filter(({ place }) => place === null);
  const holders = table([['ID', 'Developer', 'Stage', 'Holds', 'For'].map(dim), ...granted.map(cells)], '  ');
  // The reason is too long for a column, so it goes under its row.
  const queue = claims.filter(({ place }) => place !== null);
  const [header, ...rows] = table(
    [
      ['Place', 'ID', 'Developer', 'Stage', 'Needs', 'For'].map(dim),
      ...queue.map((claim) => [String(claim.place), ...cells(claim)]),
    ],
    '  ',
  ).split('\n');
  const waiters = queue.flatMap(({ waits_for }, index) => [
    rows[index],
    ...(waits_for ? [dim(wrapped(`waits for ${oneLine(waits_for)}`, 80 - INDENT.length).replace(/^/gm, INDENT))] : []),
  ]);

  return [
    `${bold('Limits')}\n${factTable(resources, colors)}`,
    granted.length > 0 ? `${bold('Granted')}\n${holders}` : 'Nothing is held.',
    queue.length > 0 ? [bold('Waiting'), header, ...waiters].join('\n') : 'Nothing waits.',
  ].join('\n\n');
}

function amount(resource: string, value: number): string {
  return resource === 'memory' && value > 0 ? formatBytes(value) : String(value);
}

function needsText({ needs, processor }: Claim): string {
  const parts = Object.entries(needs).map(([name, value]) =>
    name === 'memory' ? amount(name, value) : oneLine(inWords(name, value)),
  );
  return [...parts, ...(processor ? [`the processor, ${processor}`] : [])].join(', ');
}
