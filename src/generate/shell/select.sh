# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# Finding a step's objects, and working until none is left.

# named_in ROWS [-v]: passes the rows that have the name of one of ROWS or, with -v, of none.
named_in() {
  lines "$(lines "$1" | names_of)" | sed 's|.*|/& deleted=|' >patterns
  cut -f 1 | grep . | grep ${2-} -Ff patterns
}

# repeat FIND ACT: looks and acts in turn, until FIND leaves no $rows to act on and nothing $awaited.
# Returns 1 when the step's time is up.
repeat() {
  refused_changes=0 slice=5 report_at=0
  $1
  [ -n "$rows$awaited" ] || echo "no $kind to ${action%% *}"
  while [ -n "$rows$awaited" ]; do
    if [ "$(date +%s)" -ge "$report_at" ]; then
      report "left to ${action%% *}" "$(lines "$rows" "$awaited" | grep .)"
      report_at=$(($(date +%s) + 5))
    fi
    error=''
    $2
    $1
    [ -n "$rows$awaited" ] || return 0
    [ "$refused_changes" -lt 20 ] || [ "$rows$awaited" != "$batch" ] || fail 'the API server refuses'
    [ "$(seconds_left)" -gt 0 ] || return 1
    sleep 1
  done
}

# Sets $rows to the selected objects, apart from those that are $kept.
find_objects() {
  list "$type" "$labels" "$fields" "$names"
  #if only_annotated
  drop_unmarked
  #end
  kept=$(lines "$found" | grep -F "\"$spare_annotated\":")
  rows=$(lines "$found" | grep -vF "\"$spare_annotated\":" | cut -f 1)
  report "keeping, as annotated $spare_annotated" "$kept"
}

# Leaves in $found only the rows whose annotations, as JSON, hold each word of $only_annotated.
drop_unmarked() {
  for mark in ${only_annotated-}; do found=$(lines "$found" | grep -F "$mark"); done
}

# spare_name NAME [NAMESPACE]: has the API server leave that object out.
spare_name() {
  [ "$namespace" != "${2-$namespace}" ] || fields="${fields:+$fields,}metadata.name!=$1"
}
