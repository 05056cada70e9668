import { useSearchParams } from 'wouter-preact';

/** A page's filters, kept in its address so that it can be shared and reloaded. An empty value is left out. */
export function useQuery(): [
  Record<string, string | undefined>,
  (changes: Record<string, string>, options?: { replace: boolean }) => void,
] {
  const [search, setSearch] = useSearchParams();
  const query = Object.fromEntries(search);
  return [
    query,
    (changes, options = { replace: true }) =>
      setSearch(
        Object.entries({ ...query, ...changes }).filter(([, value]) => value),
        options,
      ),
  ];
}
