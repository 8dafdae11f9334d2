# Completion of ndkc's command lines, for bash, or for zsh after `autoload bashcompinit; bashcompinit`.

_ndkc_options() {
  case $1 in
    check) ;;
    compile) echo --vjp --output --emit --depfile --target --arch --print-after --time-passes -o -D ;;
    run) echo --vjp --cast --shape --device --output -o ;;
    explain) echo --vjp --cast --shape --target --print-after --time-passes ;;
    bench) echo --vjp --cast --shape --device --json ;;
    *) return ;;
  esac
  echo --kernel --help -k -h
}

# Fails unless $1 is an option whose values can be listed.
_ndkc_values() {
  case $1 in
    --device) echo auto cuda cpu interp cuda-sim ;;
    --emit) echo obj ast ir llvm ptx asm ;;
    --target) echo cuda cpu ;;
    --arch) echo sm_70 sm_75 sm_80 sm_86 sm_89 sm_90 sm_100 sm_120 ;;
    -k | --kernel) [[ ! -f $2 ]] || sed -nE 's/^[[:space:]]*kernel[[:space:]]+([[:alnum:]_]+).*/\1/p' "$2" ;;
    *) return 1 ;;
  esac
}

# Where this offers nothing, the shell offers every file.
_ndkc() {
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  local command=${COMP_WORDS[1]} word file='' words
  COMPREPLY=()
  for word in "${COMP_WORDS[@]:2}"; do
    [[ $word != *.ndk || $word == "$current" ]] || file=$word
  done

  if ((COMP_CWORD == 1)); then
    words='check compile run explain bench --help --version'
  elif [[ $current == -* ]]; then
    words=$(_ndkc_options "$command")
  elif ! words=$(_ndkc_values "$previous" "$file"); then
    [[ $previous != -o && $previous != --output ]] || return 0
    [[ -z $file || $command == check ]] || return 0
    while IFS= read -r word; do
      [[ ! -d $word && $word != *.ndk ]] || COMPREPLY+=("$word")
    done < <(compgen -f -- "$current")
    compopt -o filenames 2>/dev/null
    return 0
  fi
  while IFS= read -r word; do COMPREPLY+=("$word"); done < <(compgen -W "$words" -- "$current")
}

complete -o default -F _ndkc ndkc
