# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# Finding a step's objects, and working until none is left.

## named_in ROWS [-v]: passes the rows that have the name of one of ROWS or, with -v, of none.
named_in() {
  lines "$(lines "$1" | names_of)" | sed 's|.*|/& deleted=|' >patterns
  #if in_all_namespaces
  [ -z "${all_namespaces-}" ] || lines "$1" | sed 's/ deleted=.*//; s/.* //; s/.*/ & deleted=/' >patterns
  #end
  cut -f 1 | grep . | grep ${2-} -Ff patterns
}

# repeat FIND ACT: looks and acts in turn, until FIND leaves no $rows to act on and nothing $awaited.
repeat() {
  find=$1 round=0 refused_changes=0 slice=5 stalls=0 report_at=0
  ## Every change but the block of `drainVolumes` is made by an ACT.
  [ -z "$dry_run" ] || { $find; would "${action%% *}" "$rows"; would await "$awaited"; would keep "$kept"; return; }
  until outdated=''; $find; [ -z "$outdated$rows$awaited" ]; do
    [ -z "$outdated" ] || continue
    #if on_timeout
    [ "$round" = 0 ] || [ "$(seconds_left)" -gt 0 ] || { ${on_timeout-}; fail 'the time is up'; }
    #else
    [ "$round" = 0 ] || [ "$(seconds_left)" -gt 0 ] || fail 'the time is up'
    #end
    [ "$refused_changes" -lt 20 ] || [ -n "$awaited$(lines "$rows" | being_deleted)" ] || fail 'the API server refuses'
    if [ "$(date +%s)" -ge "$report_at" ]; then
      report "left to ${action%% *}" "$(lines "$rows" "$awaited" | grep .)"
      report_at=$(($(date +%s) + 5))
    fi
    error='' round=$((round + 1))
    $2
    [ -n "$answer" ] || sleep 1
  done
  [ "$round" != 0 ] || echo "no $kind to ${action%% *}"
}

# Sets $rows to the selected objects, apart from those that are $kept.
find_objects() {
  #if in_groups
  if [ -n "${in_groups-}" ]; then list_in_groups; else list "$type" "$labels" "$fields" "$names"; fi
  #else
  list "$type" "$labels" "$fields" "$names"
  #end
  #if only_annotated
  drop_unmarked
  #end
  #if narrowed_to
  [ -z "${narrowed_to-}" ] || say "taking only those with $narrowed_to"
  #end
  #if name_pattern
  [ -z "${name_pattern-}" ] || drop_other_names
  #end
  #if spare_path
  for path in ${spared_paths-}; do found=$(lines "$found" | grep -vF " $path deleted="); done
  #end
  kept=$(lines "$found" | to_be_kept) rows=$(lines "$found" | to_be_kept -v | cut -f 1)
  report 'keeping, as marked to be kept' "$kept"
  #if no_wait
  [ -z "${no_wait-}" ] || leave_the_deleted
  #end
}

# Leaves in $found only the rows whose annotations, as JSON, hold each word of $only_annotated.
drop_unmarked() {
  for mark in ${only_annotated-}; do found=$(lines "$found" | grep -F "$mark"); done
}

# spare_kept: spares objects that are marked for Helm, Argo CD, Flux or kpt to leave them in place.
spare_kept() {
  keep_marks='@KEEP_MARKS@'
}

# adapt_to_applier SAMPLE GROUP/KIND: finds out from that ConfigMap of the chart how its applier marks the objects that it owns.
# The step has chosen Helm's marks, which also hold if there is no sample, as after an install that failed early.
adapt_to_applier() {
  its_namespace=$namespace namespace=$POD_NAMESPACE sample=$(renamed "$1") its_type=$type type='' found=''
  if [ -n "$existing_account" ] && ! kube 10 10 get configmaps --field-selector="metadata.name=$sample" && grep -q Forbidden errors; then
    echo "warning: the account may not list ConfigMap $sample, so fromInput finds objects only if Helm installed them"
  else
    list configmaps '' '' "$sample"
  fi
  if lines "$found" | grep -v '"meta.helm.sh/release-name":' | grep -q .; then
    application=$(lines "$found" | sed -n 's|.*"argocd.argoproj.io/tracking-id":"\([^:"]*\):.*|\1|p')
    ## Argo CD does not annotate CRDs.
    [ "$kind" != CustomResourceDefinition ] || application=''
    [ -n "$application" ] ||
      fail 'fromInput cannot find the objects of this chart: neither Helm nor Argo CD has annotated them. Use names or a selector'
    labels=${labels#*,} only_annotated="\"argocd.argoproj.io/tracking-id\":\"$application:$2:"
  fi
  namespace=$its_namespace type=$its_type
}

# spare_name NAME [NAMESPACE]: has the API server leave that object out.
spare_name() {
  [ "$namespace" != "${2-$namespace}" ] || fields="${fields:+$fields,}metadata.name!=$1"
}
