# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# Narrowing what was found, in ways that the API server does not offer.

# Leaves in $found only the rows whose whole name matches $name_pattern.
drop_other_names() {
  lines "$found" | cut -d ' ' -f 3 | cut -d / -f 2- | grep -nxE -e "$name_pattern" | cut -d : -f 1 >matching
  found=$(lines "$found" | awk 'FILENAME == "matching" { wanted[$1] = 1; next } FNR in wanted' matching -)
}

# require_field KEY... VALUE: adds to $tests, a Go template, that an object has VALUE there. It is escaped as in JSON.
## kubectl compares, so an object's text never reaches the shell. It reads every number as a float.
# shellcheck disable=SC2016
require_field() {
  tests=${tests-}$(actions '$at = .')
  while [ $# -gt 1 ]; do
    tests=$tests$(actions '$in = $at' '$at = $none' 'if eq (printf "%.1s" (printf "%T" $in)) "m" "["' \
      'range $key, $value := $in' "if eq (print \$key) \"$1\"" '$at = $value' end end end)
    shift
  done
  tests=$tests$(actions "if and (ne (print \$at) \"$1\") (ne (printf \"%.9f\" \$at) \"$1.000000000\")" '$holds = false' end)
}
## Two opening braces would mean something to Helm, if these manifests become a chart's template.
actions() { printf '\173{%s}}' "$@"; }

# drop_failing TYPE LABELS FIELDS: leaves in $answer only the rows of the objects that pass $tests.
# shellcheck disable=SC2016
drop_failing() {
  candidates=$answer
  template=$(actions '$none := "\x00"' 'range .items' '$at := .' '$in := .' '$holds := true')$tests
  ask get "$1" ${list_flags-} --selector="$2" --field-selector="$3" \
    -o "go-template=$template$(actions 'if $holds' 'println .metadata.uid' end end)"
  answer=$(lines "$candidates" | with_uid "$answer")
}

# with_uid UIDS [-v]: passes the rows of these objects or, with -v, of the others.
with_uid() { printf '\t%s \n' none $1 >uids; grep ${2-} -Ff uids; }

in_all_namespaces() { all_namespaces=yes list_flags=--all-namespaces; }

# spare_path NAME NAMESPACE: spares that object, and not those of its name in other namespaces.
spare_path() { spared_paths="${spared_paths-} $2/$1"; }

# For a step that does not wait: $rows are those that its first look found, as long as they are not being deleted.
leave_the_deleted() {
  first_found=${first_found-$(lines "$found" | cut -f 2 | cut -d ' ' -f 1)} leaving=$rows
  rows=$(lines "$found" | to_be_kept -v | with_uid "$first_found" | cut -f 1 | being_deleted -v)
  [ -n "$rows" ] || leave_unawaited "$leaving"
}

leave_unawaited() { [ -z "$1" ] || { report 'not waiting for' "$1"; touch unawaited; }; }
