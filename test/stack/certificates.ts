import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

/** Makes `NAME.crt` and `NAME.key` in the folder: an authority's, or with `issuer` a pair for 127.0.0.1 that it signed. */
export function makeCertificate(folder: string, name: string, issuer?: { certFile: string; keyFile: string }) {
  const certFile = join(folder, `${name}.crt`);
  const keyFile = join(folder, `${name}.key`);
  const signed = issuer && [
    '-CA',
    issuer.certFile,
    '-CAkey',
    issuer.keyFile,
    '-addext',
    'basicConstraints=CA:FALSE',
    '-addext',
    'subjectAltName=IP:127.0.0.1,DNS:service.test',
  ];
  const args = [
    'req',
    '-x509',
    '-newkey',
    'ec',
    '-pkeyopt',
    'ec_paramgen_curve:prime256v1',
    '-nodes',
    '-days',
    '1',
    '-subj',
    `/CN=${name}`,
    '-out',
    certFile,
    '-keyout',
    keyFile,
    ...(signed ?? []),
  ];
  execFileSync('openssl', args, { stdio: 'pipe' });
  return { certFile, keyFile, cert: readFileSync(certFile, 'utf8'), key: readFileSync(keyFile, 'utf8') };
}
