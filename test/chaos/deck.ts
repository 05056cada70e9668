import { basename } from 'node:path';
import { artifactOfConversion } from '../../domain/support/temporal-names.js';
import { oneOf } from './dice.js';
import { hasOwnMounts, type Disk } from './disk.js';
import type { Cut } from './link.js';
import { kill, signalTo, type Process, type Program } from './processes.js';
import type { Site } from './site.js';
import type { Victims } from './victims.js';

export interface Throw {
  /** From 0 to 1: how long the fault lasts, or how far a job gets first. */
  size: number;
  /** From 0 to 1: which of several. */
  choice: number;
}

export interface Hit {
  name: string;
  /** Whose engine or job was ended, and whose conversion. */
  submission?: string;
  artifact?: string;
}

export interface Card {
  kind: string;
  /** Its target is a job, which would mostly be over before the next burst. */
  isFleeting?: boolean;
  /** Undefined unless it hit something that was live. */
  strike: (thrown: Throw) => Hit | undefined;
}

/** For a fault that lasts, and could not be ended. */
type OnError = (error: unknown) => void;

const MOST_DOWN_MS = 2000;
/** Past the 8 s after which Temporal gives a silent worker's activities to another, and PostgreSQL's 10 s for a lock. */
const MOST_SILENT_MS = 14_000;
const MOST_FULL_MS = 5000;

/** One of each fault that the site can suffer, and more of those that find most. */
export function deckOf(site: Site, victims: Victims, onError: OnError): Card[] {
  const { end, freeze, endProgram, freezeProgram, cut, fill, deletePod, killApiServer } = cardsFor(
    site,
    victims,
    onError,
  );
  const cuts = (client: string, service: string) => CUTS.map((how) => cut(how, client, service));
  const deck = [
    end('worker', 'SIGTERM'),
    ...['worker', 'server', 'temporal'].map((role) => end(role)),
    ...['worker', 'worker', 'server', 'temporal'].map(freeze),
    ...(['convert', 'convert', 'load', 'engine', 'engine'] as const).map(endProgram),
    ...(['convert', 'engine', 'engine'] as const).map(freezeProgram),
    ...cuts('worker', 'temporal'),
    ...cuts('server', 'temporal'),
    cut('reset', '', 'hub'),
    cut('drop', '', 'hub'),
  ];
  if (site.weed) {
    deck.push(end('store'), freeze('store'), endProgram('fetch'), ...cuts('', 'store'));
    deck.push(end('database'), ...cuts('worker', 'database'), ...cuts('server', 'database'));
  }
  if (site.cluster) {
    deck.push(killApiServer(), deletePod('convert'), deletePod('engine'), deletePod('engine'));
    deck.push(...cuts('worker', 'API server'), ...cuts('server', 'API server'));
  }
  return hasOwnMounts ? [...deck, ...site.disks.map(fill)] : deck;
}

const CUTS: Cut[] = ['reset', 'stall', 'drop'];

function cardsFor(site: Site, victims: Victims, onError: OnError) {
  const daemonOf = (role: string, { choice }: Throw) =>
    oneOf(
      site.daemons.filter(({ name, isReady }) => isReady && name.startsWith(role)),
      choice,
    );
  const ending = (program: Program, thrown: Throw, how: (victim: Process) => boolean) => {
    const victim = victims.choose(program, thrown);
    if (!victim || !how(victim)) return undefined;
    victims.spare(victim);
    const { submission, workload = '' } = victim;
    return { name: workload, submission, artifact: artifactOfConversion(workload) };
  };
  // Most faults are brief, or the installation would seldom be whole enough to get anywhere.
  const silentMs = ({ size }: Throw) => 200 + size ** 3 * MOST_SILENT_MS;

  return {
    end: (role: string, signal?: NodeJS.Signals): Card => ({
      kind: `${signal ? 'stop' : 'kill'} ${role}`,
      strike(thrown) {
        const daemon = daemonOf(role, thrown);
        return daemon?.end(signal ?? daemon.fatal, thrown.size * MOST_DOWN_MS) ? { name: daemon.name } : undefined;
      },
    }),
    freeze: (role: string): Card => ({
      kind: `freeze ${role}`,
      strike(thrown) {
        const daemon = daemonOf(role, thrown);
        return daemon?.freeze(silentMs(thrown)) ? { name: daemon.name } : undefined;
      },
    }),
    endProgram: (program: Program): Card => ({
      kind: `kill ${program}`,
      isFleeting: program !== 'engine',
      strike: (thrown) => ending(program, thrown, kill),
    }),
    freezeProgram: (program: Program): Card => ({
      kind: `freeze ${program}`,
      isFleeting: program !== 'engine',
      strike(thrown) {
        const victim = victims.choose(program, thrown);
        if (!victim || !signalTo(victim, 'SIGSTOP')) return undefined;
        const release = victims.spare(victim);
        setTimeout(() => signalTo(victim, 'SIGCONT') && release(), silentMs(thrown));
        return { name: victim.workload ?? '' };
      },
    }),
    cut: (how: Cut, role: string, service: string): Card => ({
      kind: `cut from ${service}`,
      strike(thrown) {
        const live = site.links.filter((each) => each.service === service && each.isWhole && each.isInUse);
        const link = oneOf(
          live.filter(({ client }) => client.startsWith(role)),
          thrown.choice,
        );
        link?.cut(how, silentMs(thrown)).catch(onError);
        return link && { name: `${link.client}, ${how}` };
      },
    }),
    fill: (disk: Disk): Card => ({
      kind: 'full disk',
      strike({ size }) {
        if (disk.isFull) return undefined;
        disk.fill(500 + size * MOST_FULL_MS).catch(onError);
        return { name: basename(disk.folder) };
      },
    }),
    deletePod: (program: Program): Card => ({
      kind: `delete the pod of ${program}`,
      isFleeting: program !== 'engine',
      strike: (thrown) =>
        ending(program, thrown, ({ pod }) => {
          // Slipway may have removed it first.
          if (site.cluster!.isUp) site.cluster!.deletePod(pod!).catch(() => undefined);
          return site.cluster!.isUp;
        }),
    }),
    killApiServer: (): Card => ({
      kind: 'kill API server',
      strike({ size }) {
        if (!site.cluster!.isUp) return undefined;
        site.cluster!.killApiServer(size * MOST_DOWN_MS).catch(onError);
        return { name: '' };
      },
    }),
  };
}
