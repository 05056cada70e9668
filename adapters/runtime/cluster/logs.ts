import type { V1Pod } from '@kubernetes/client-node';
import { Outage } from '../../../domain/support/errors.js';
import type { LogLine } from '../runtime.js';
import type { Api, Query } from './api.js';
import { isOverdue, isReady, stoppedContainer, workingContainer } from './diagnosis.js';
import { incarnationOf, ownStatusOf, type JobRun } from './jobs.js';

const FOLLOW_GAP_MS = 500;
/** The API takes whole seconds, and a line from stderr may be stamped before one from stdout that it follows. */
const OVERLAP_MS = 2000;

export class Logs {
  private readonly lastRead = new WeakMap<V1Pod, number>();
  /** Of a pod that has ended: the position of its last line, or '' if it has none. */
  private readonly ends = new WeakMap<V1Pod, string>();

  constructor(private readonly api: Api) {}

  /** A line's id is its run and the time that the node stamped on it, so it holds across workers and log rotation. */
  async after(runs: JobRun[], after = ''): Promise<LogLine[]> {
    const [incarnation, position] = after.split(' ');
    const first = Math.max(
      0,
      runs.findIndex((run) => incarnationOf(run) === incarnation),
    );
    for (const run of runs.slice(first)) {
      const lines = await this.ofRun(run, incarnationOf(run) === incarnation ? position : undefined);
      if (lines.length > 0) return lines;
    }
    return [];
  }

  /** Of the container that stopped, else of the one that is doing the pod's work. */
  async last(pod: V1Pod, count: number, incarnation: string): Promise<LogLine[]> {
    const stopped = stoppedContainer(pod);
    const container = stopped?.name ?? workingContainer(pod);
    if (!container) return [];
    const query = { container, tailLines: String(count), timestamps: 'true', previous: String(!!stopped?.isPrevious) };
    const lines = parse(await this.api.log(pod.metadata!.name!, query), incarnation, true);
    if (lines.length > 0 || stopped?.end.reason === 'StartError') return lines;
    // The container is gone from its node, but the kubelet kept the end of its log.
    const kept = stopped?.end.message?.trimEnd().split('\n') ?? [];
    return kept.slice(-count).map((text, index) => ({ id: `${incarnation} ${index}`, incarnation, text }));
  }

  private async ofRun(run: JobRun, position: string | undefined): Promise<LogLine[]> {
    const { pod } = run;
    const { state, name: container = '' } = ownStatusOf(run) ?? {};
    if (!pod || !(state?.running ?? state?.terminated) || this.ends.get(pod) === (position ?? '')) return [];
    const isRecent = performance.now() - (this.lastRead.get(pod) ?? -Infinity) < FOLLOW_GAP_MS;
    if (state?.running && (isRecent || isOverdue(pod))) return [];

    const incarnation = incarnationOf(run);
    const since = position && new Date(Date.parse(position.split('#')[0]!) - OVERLAP_MS);
    const from: Query = since ? { sinceTime: since.toISOString().replace(/\.\d+/, '') } : {};
    const log = await this.api.log(pod.metadata!.name!, { container, timestamps: 'true', ...from }).catch((error) => {
      // Running and not ready is how a pod looks whose node is lost. Kubernetes will evict it.
      if (error instanceof Outage && state?.running && !isReady(pod)) return '';
      throw error;
    });
    const lines = parse(log, incarnation, !state?.running);
    this.lastRead.set(pod, performance.now());
    if (state?.terminated) this.ends.set(pod, lines.at(-1)?.id.split(' ')[1] ?? position ?? '');
    if (!position) return lines;
    const id = `${incarnation} ${position}`;
    const read = lines.findIndex((line) => line.id === id);
    return read >= 0 ? lines.slice(read + 1) : lines.filter((line) => line.id > id);
  }
}

/** A line with no newline yet is left for later, unless the log is `finished`. */
function parse(log: string, incarnation: string, finished: boolean): LogLine[] {
  const counts = new Map<string, number>();
  return (finished ? log : log.slice(0, log.lastIndexOf('\n') + 1)).split('\n').flatMap((line) => {
    // What has no time is the kubelet's own word that it cannot find the log.
    const [, time, text = ''] = /^(\d{4}-\S+) (.*)$/s.exec(line) ?? [];
    if (!time) return [];
    counts.set(time, (counts.get(time) ?? 0) + 1);
    return { id: `${incarnation} ${time}#${counts.get(time)}`, incarnation, text: text.trimEnd() };
  });
}
