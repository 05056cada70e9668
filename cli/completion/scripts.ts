// Each script knows no command. At every Tab it gives the words so far to `slipway __complete`, which answers
// with the one line `:paths`, or with a line for each candidate: the word, a tab, and what it is.

const bash = `_slipway() {
  local rest=\${COMP_LINE:0:COMP_POINT} words=() piece trimmed word about
  # Bash also splits at = and :, so join the pieces that no space parts.
  for piece in "\${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
    trimmed=\${rest#"\${rest%%[![:space:]]*}"}
    piece=\${trimmed:0:\${#piece}}
    if [[ $trimmed == "$rest" && \${#words[@]} -gt 0 ]]; then words[\${#words[@]}-1]+=$piece; else words+=("$piece"); fi
    rest=\${trimmed:\${#piece}}
  done
  local kept=\${words[\${#words[@]}-1]%"$2"}
  COMPREPLY=()
  while IFS=$'\\t' read -r word about; do
    [[ $word == :paths ]] && return
    COMPREPLY+=("\${word#"$kept"}")
  done < <(command slipway __complete -- "\${words[@]:1}" 2>/dev/null)
  compopt +o default 2>/dev/null
  return 0
}
complete -o default -F _slipway slipway`;

const zsh = `#compdef slipway
_slipway() {
  local -a lines
  lines=(\${(f)"$(command slipway __complete -- "\${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
  if [[ $lines[1] == :paths ]]; then
    compset -P '--[^=]#='
    _files
  else
    lines=(\${\${lines/$'\\t'/:}%:})
    _describe slipway lines
  fi
}
if [[ $funcstack[1] == _slipway ]]; then _slipway "$@"; else compdef _slipway slipway; fi`;

const fish = `function __slipway_complete
    set -l before (commandline -opc)
    set -l current (commandline -ct)
    set -e before[1]
    set -l lines (command slipway __complete -- $before "$current" 2>/dev/null)
    if test "$lines[1]" = :paths
        set -l flag (string match -r -- '^--[^=]+=' "$current")
        set lines "$flag"(__fish_complete_path (string replace -r -- '^--[^=]+=' '' "$current"))
    end
    string join -- \\n $lines
end
complete -c slipway -f -a '(__slipway_complete)'`;

export const SCRIPTS = { bash, zsh, fish };
