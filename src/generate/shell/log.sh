# shellcheck shell=sh disable=SC2034,SC2086,SC2154,SC2329
# How a step fails, and the log, which stays short however many objects there are.

#if on_timeout
time_is_up() {
  [ "${on_timeout-}" != continue ] || [ -n "$error" ] || go_on
  fail 'the time is up'
}
#else
time_is_up() { fail 'the time is up'; }
#end

# Passes the step. A call that failed is no timeout, and does not come here.
go_on() {
  echo 'warning: the time is up; going on, as onTimeout says'
  describe_rest
  touch unfinished
  exit 0
}

fail() { lines "error: $1" ${error:+"$error"}; describe_rest; exit 1; }

# Logs what remained at the last look, and commands that finish the step without touching what is kept.
describe_rest() {
  lines "$rows" "$awaited" | grep . | cut -d ' ' -f 2-5 | sed -n '1,10s/^/  remains: /p; 11s/.*/  and more/p'
  [ -n "$type" ] || return 0
  by_hand="kubectl$remote${namespace:+ -n $namespace}" listed=$rows
  except=$(lines "$kept" | names_of | sed 's/^/,metadata.name!=/' | tr -d '\n')
  #if any_name
  # A name that is not one plain word must not stand bare on a command line.
  plain='/[[:alnum:]][-[:alnum:]_.:@]* deleted='
  listed=$(lines "$rows" | grep "$plain")
  lines "$rows" | grep -v -e "$plain" -e '^$' | sed -n 1,10p | as_manifests |
    sed "s/.*/  To finish by hand: printf %s '&' | $by_hand $action -f -/"
  #end
  #if only_annotated
  # A selector cannot ask for an annotation, so these objects go by name.
  [ -z "${only_annotated-}" ] || names=any
  #end
  #if any_name
  # Nor can it leave out a kept object whose name is not plain.
  ! lines "$kept" | cut -f 1 | grep -qv -e "$plain" -e '^$' || names=any
  #end
  [ -n "$rows$awaited" ] || echo "  To see what may be left: $by_hand get $type -l '$labels'"
  if [ -z "$names" ] && [ "$(lines "$rows" | wc -l)" -gt 10 ] && [ ${#except} -lt 1000 ]; then
    echo "  To finish by hand: $by_hand get $type -l '$labels' --field-selector '$fields$except' -o json | $by_hand $action -f -"
  else
    lines "$listed" | names_of | xargs -r -s 2000 echo "  To finish by hand: $by_hand $action $type"
  fi
  lines "$listed" | grep ' deleted=[0-9][^ ]* finalizers=\[' | grep -v 'kubernetes.io/[a-z]*-protection' | names_of | sed -n 1,10p |
    xargs -r echo "  If nothing will clear the finalizers: $by_hand patch --type=merge -p '{\"metadata\":{\"finalizers\":null}}' $type"
}

# report WHAT ROWS: names the first ten. `say` logs a line unless this step has logged it before.
report() { [ -z "$2" ] || say "$1: $(lines "$2" | sed -n 1,10p | cut -d ' ' -f 2,3 | paste -sd , -) ($(lines "$2" | wc -l) in all)"; }
say() { case $said in *"<$1>"*) ;; *) said="$said<$1>" && lines "$1" ;; esac; }
