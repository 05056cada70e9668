import type { JSX } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { hashFolder, type LocalFolder } from '../../client/api.js';
import { neededAmong } from '../../domain/checkpoint/needed-files.js';
import { formatBytes } from '../../domain/support/figures.js';
import { useAction } from '../action.js';
import { api } from '../api.js';
import { Failure } from '../parts/basics.js';
import { Waiting } from '../parts/waiting.js';

function folderOf(chosen: File[]): LocalFolder {
  const pathOf = ({ webkitRelativePath }: File): string => webkitRelativePath.replace(/^[^/]+\//, '');
  const needed = neededAmong(chosen.map(pathOf));
  const files = chosen.filter((file) => needed.includes(pathOf(file)));
  if (files.length === 0)
    throw new Error('That folder has no .safetensors or .gguf file. Choose the folder of one model or adapter.');
  return {
    name: files[0]!.webkitRelativePath.split('/')[0]!,
    files: files.map((file) => ({
      name: pathOf(file),
      size: file.size,
      read: async (start, size) => new Uint8Array(await file.slice(start, start + size).arrayBuffer()),
    })),
  };
}

/** Sends a model's or an adapter's folder from this computer, and gives the source to submit. */
export function FolderUpload({ onUploaded }: { onUploaded: (source: string) => void }): JSX.Element {
  const input = useRef<HTMLInputElement>(null);
  const [progress, setProgress] = useState('');
  const action = useAction();
  const upload = (chosen: File[]): void =>
    action.run(async (signal) => {
      if (!isSecureContext)
        throw new Error(
          'A browser can upload only over HTTPS or to localhost. `slipway submit FOLDER` works anywhere.',
        );
      const folder = folderOf(chosen);
      const total = formatBytes(folder.files.reduce((sum, { size }) => sum + size, 0));
      const counter = (verb: string): ((bytes: number) => void) => {
        let done = 0;
        setProgress(`${verb} ${total}…`);
        return (bytes) => {
          signal.throwIfAborted();
          setProgress(`${verb} ${formatBytes((done += bytes))} of ${total}…`);
        };
      };
      const { source } = await api.upload(await hashFolder(folder, counter('Reading')), counter('Sending'));
      if (!signal.aborted) onUploaded(source);
    });
  return (
    <>
      <input
        ref={input}
        hidden
        type="file"
        {...{ webkitdirectory: true }}
        onChange={({ currentTarget }) => {
          upload([...currentTarget.files!]);
          currentTarget.value = '';
        }}
      />
      {!action.isBusy && (
        <button type="button" onClick={() => input.current!.click()}>
          Upload a folder
        </button>
      )}
      <Waiting action={action} stop="Stop">
        {progress}
      </Waiting>
      <Failure of={action} />
    </>
  );
}
