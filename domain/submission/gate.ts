import { hardwareOf } from '../capacity/hardware.js';
import type { Gate } from './run.js';
import type { SettingsFile } from '../settings/file.js';

type GateSettings = Pick<
  SettingsFile,
  | 'latency_check'
  | 'tokenizer_check'
  | 'quality_check'
  | 'deploy'
  | 'deployed_ttl'
  | 'hardware'
  | 'default_hardware'
  | 'share_hf_token'
>;

/** Long enough for the next scoring to find the judge still there, and short enough not to hold up a deployment. */
const JUDGE_TTL_SECONDS = 60;

export function gateOf(settings: GateSettings, allowed_sources: Gate['allowed_sources'], hardwareName?: string): Gate {
  const { latency_check, tokenizer_check, quality_check, deploy, deployed_ttl } = settings;
  const hardware = hardwareOf(settings, hardwareName);
  const limit = hardware.latency_limit ?? latency_check.limit;
  const request_timeout = Math.max(latency_check.request_timeout, hardware.latency_limit ?? 0);
  return {
    hardware,
    latency_check: { ...latency_check, limit, request_timeout },
    tokenizer_check,
    quality_check,
    deploy_timeout: deploy.timeout,
    deployed_ttl,
    allowed_sources,
    shares_hf_token: allowed_sources === null || settings.share_hf_token,
  };
}

export function judgeGateOf(settings: GateSettings): Gate {
  const quality_check = { ...settings.quality_check, enabled: false };
  return { ...gateOf(settings, null), quality_check, deployed_ttl: JUDGE_TTL_SECONDS, judge: true };
}

/** Whether Slipway submitted it for work of its own. It is not timed, profiled, scored or ranked. */
export function isInternal({ judge, trial_for }: Gate): boolean {
  return Boolean(judge ?? trial_for);
}

/** A submission of 0.1.0 could choose no rule, and had no quality check unless asked. It gets today's of both. */
export function upgradedGate(gate: Gate, settings: Pick<GateSettings, 'latency_check' | 'quality_check'>): Gate {
  const kept: Partial<Gate['latency_check']> = gate.latency_check;
  if (kept.rule !== undefined) return gate;
  const { rule, confidence, max_requests } = settings.latency_check;
  const evidence = kept.confidence === undefined && { confidence, max_requests };
  return {
    ...gate,
    latency_check: { ...gate.latency_check, rule, ...evidence },
    quality_check: gate.judge || gate.quality_check.enabled ? gate.quality_check : settings.quality_check,
  };
}
