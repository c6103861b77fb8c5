# Completes tercel's commands, their flags and the short names of models, and else files.
# The words come from the program itself, so they are those of the release that is installed.
_tercel() {
  local word=${COMP_WORDS[COMP_CWORD]} program=${COMP_WORDS[0]} command=${COMP_WORDS[1]} choices=
  if ((COMP_CWORD == 1)); then
    choices=$("$program" --help 2>/dev/null | awk '/^  [a-z]/ { print $1 }')
  elif [[ $word == -* ]]; then
    choices=$("$program" "$command" --help 2>/dev/null | awk '/^  -/ { print $1 }' | tr , '\n')
  elif [[ -n $word && -z $(compgen -f -- "$word") ]]; then
    choices=$("$program" models 2>/dev/null | awk '{ print $1 }')
  fi
  COMPREPLY=($(compgen -W "$choices" -- "$word"))
}
[[ -z ${ZSH_VERSION:-} ]] || { autoload -U +X bashcompinit && bashcompinit; }
complete -o default -F _tercel tercel
