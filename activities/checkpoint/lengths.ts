import type { Engine } from '../../adapters/engine/engine.js';
import { usableMemory } from '../../adapters/system/room.js';
import type { Outline } from '../../application/checkpoint/inspect.js';
import { contextWithin, type Room } from '../../domain/capacity/context-room.js';
import type { HardwareClass } from '../../domain/capacity/hardware.js';
import type { MemoryNeed } from '../../domain/capacity/memory-need.js';
import { lengthsOf, longestContext, resolveLengths } from '../../domain/inference/lengths.js';
import { checkLengths } from '../../domain/latency/rounds.js';
import type { DryRunInput } from '../../domain/submission/run.js';
import type { Inspected } from '../../domain/submission/stored.js';
import type { Services } from '../support/services.js';

/** How long its requests may be, and the memory that its engine needs for that. */
export async function sizeEngine(
  services: Services,
  { request, gate }: Pick<DryRunInput, 'request' | 'gate'>,
  outline: Outline & Pick<Inspected, 'generation_params' | 'slots'>,
): Promise<Pick<Inspected, 'lengths' | 'memory'>> {
  const { model, generation_params, slots } = outline;
  const engine = services.engines[gate.hardware.engine];
  const least = checkLengths(gate.latency_check, outline).context_tokens;
  const memoryFor = (tokens: number): MemoryNeed => engine.memoryNeed(outline, Math.max(tokens, least * slots));
  const chosen = request.generation_params ?? {};
  const setsAll = chosen.max_input_tokens && (chosen.max_output_tokens || model.scoring);
  if (setsAll || gate.judge) return { lengths: undefined, memory: memoryFor(0) };

  const copies = engine.sharesCache ? 1 : slots;
  const longest = longestContext(model, services.settings.engine.max_context);
  const { tokens, limitedBy = longest.limitedBy } = contextWithin(
    await roomOf(services, engine, gate.hardware),
    { least: lengthsOf({ model, generation_params }).context, most: longest.tokens },
    (context) => engine.memoryNeed(outline, context * copies),
  );
  return { lengths: resolveLengths(chosen, model, { tokens, limitedBy }), memory: memoryFor(tokens * copies) };
}

async function roomOf(services: Services, engine: Engine, hardware: HardwareClass): Promise<Room> {
  const { machine, settings } = services;
  const room = { hardware, engine: settings.engine, capacity: (await services.limits()).memory };
  if (!machine) return room;
  const gpus = (await engine.gpus(machine)).slice(0, engine.mostGpus?.(hardware)).map(({ memory }) => memory);
  return { ...room, machine: { memory: usableMemory(), gpus } };
}
