# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# How a step fails, and the log, which stays short however many objects there are.

# A step that fails logs what remains, and commands that finish its work without touching what is kept.
fail() { lines "error: $1" ${error:+"$error"}; describe_rest; exit 1; }

## Logs what remained at the last look, and commands that finish the step without touching what is kept.
describe_rest() {
  #if in_all_namespaces
  [ -z "${all_namespaces-}" ] || [ -z "$rows$awaited" ] || { describe_by_namespace; return; }
  #end
  lines "$rows" "$awaited" | grep . | cut -d ' ' -f 2-5 | sed -n '1,10s/^/  remains: /p; 11s/.*/  and more/p'
  [ -n "$type" ] || return 0
  by_hand="kubectl${remote-}${namespace:+ -n $namespace}" listed=$rows by_name=$names
  except=$(lines "$kept" | names_of | sed 's/^/,metadata.name!=/' | tr -d '\n')
  #if in_all_namespaces
  [ -z "${all_namespaces-}" ] || { echo "  To see what may be left: $by_hand get $type -A${labels:+ -l "'$labels'"}"; return; }
  #end
  #if any_name
  # A name that is not one plain word must not stand bare on a command line, nor in a selector.
  plain='/[[:alnum:]][-[:alnum:]_.:@]* deleted='
  listed=$(lines "$rows" | grep "$plain")
  lines "$rows" | grep -v -e "$plain" -e '^$' | sed -n 1,10p | as_manifests |
    while read -r manifest; do lines "  To finish by hand: printf %s '$manifest' | $by_hand $action -f -"; done
  ! lines "$kept" | cut -f 1 | grep -qv -e "$plain" -e '^$' || by_name=yes
  #end
  #if delete_definitions_and_their_objects
  # A selector would also take a definition that could not be looked into, and that may hold kept objects.
  by_name=yes
  #end
  #if only_annotated
  # A selector cannot ask for an annotation.
  [ -z "${only_annotated-}" ] || by_name=yes
  #end
  #if name_pattern require_field no_wait
  # A selector would take more than the step does.
  [ -z "${name_pattern-}${tests-}${no_wait-}" ] || by_name=yes
  #end
  [ -z "$awaited" ] || echo "  To see which pod or controller holds an object that is being deleted: $by_hand describe KIND NAME"
  [ -n "$rows$awaited" ] || lines $names | xargs -s 2000 echo "  To see what may be left: $by_hand get $type${labels:+ -l "'$labels'"}"
  if [ -z "$by_name" ] && [ "$(lines "$rows" | wc -l)" -gt 10 ] && [ ${#except} -lt 1000 ]; then
    echo "  To finish by hand: $by_hand get $type -l '$labels' --field-selector '$fields$except' -o json | $by_hand $action -f -"
  else
    lines "$listed" | names_of | xargs -r -s 2000 echo "  To finish by hand: $by_hand $action $type"
  fi
  lines "$listed" | being_deleted | grep ' finalizers=\[' | grep -v 'kubernetes.io/[a-z]*-protection' | names_of | sed -n 1,10p |
    xargs -r echo "  If nothing will clear the finalizers: $by_hand patch --type=merge -p '{\"metadata\":{\"finalizers\":null}}' $type"
}

describe_by_namespace() {
  places=$(lines "$rows" "$awaited" | cut -d ' ' -f 3 | cut -d / -f 1 | sort -u | grep .)
  for place in $(lines "$places" | sed -n 1,10p); do
    (
      all_namespaces='' namespace=$place names=by-name
      rows=$(lines "$rows" | grep -F " $place/") awaited=$(lines "$awaited" | grep -F " $place/")
      describe_rest
    )
  done
  lines "$places" | sed -n '11s/.*/  and more, in other namespaces/p'
}

## would VERB ROWS: what a dry run prints for each object.
would() { lines "$2" | cut -d ' ' -f 2,3 | sed -n "s/^./would $1: &/p"; }

## report WHAT ROWS: names the first ten. `say` logs a line unless this step has logged it before.
report() { [ -z "$2" ] || say "$1: $(lines "$2" | sed -n 1,10p | cut -d ' ' -f 2,3 | paste -sd , -) ($(lines "$2" | wc -l) in all)"; }
say() { case $said in *"<$1>"*) ;; *) said="$said<$1>" && lines "$1" ;; esac; }
