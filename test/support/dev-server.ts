const SETTINGS = [
  'frontend.enableServerVersionCheck=false',
  'history.transferProcessorMaxPollRPS=1000',
  // Otherwise a deletion waits up to a minute for the queue's next checkpoint.
  'history.transferProcessorEnsureCloseBeforeDelete=false',
];

/**
 * For a Temporal that a test starts: it asks nothing of the network, and hands out tasks without a pause. Runs continue
 * as new early enough for a test to see it.
 */
export function devServerFlags(continueAsNewAt = 150) {
  const settings = [...SETTINGS, `limit.historyCount.suggestContinueAsNew=${continueAsNewAt}`];
  return ['--disable-config-file', ...settings.flatMap((setting) => ['--dynamic-config-value', setting])];
}

/** The arguments that run one. Without a `file` it keeps nothing. */
export function devServerArgs(ip: string, port: number | string, file?: string, flags = devServerFlags()) {
  const pragmas = ['journal_mode=WAL', 'synchronous=NORMAL'].flatMap((pragma) => ['--sqlite-pragma', pragma]);
  const storage = file ? ['--db-filename', file, ...pragmas] : [];
  return ['server', 'start-dev', '--headless', '--ip', ip, '--port', String(port), ...storage, ...flags];
}

export const DEV_SERVER_ENV = {
  TEMPORAL_VERSION_CHECK_DISABLED: '1',
  // Temporal trades memory for processor time.
  GOGC: '400',
};
