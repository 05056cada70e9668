/** The run has moved on, or is being cleaned up: whoever gets this is a leftover attempt and must stop. */
export class StalePhase extends Error {
  override readonly name = 'StalePhase';
}
