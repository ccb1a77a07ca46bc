# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# Choosing objects and listing them.

# select_type KIND TYPE NAMESPACE: not every script reads all of these.
# shellcheck disable=SC2034
select_type() {
  kind=$1 type=$2 ns=$3 by_hand="kubectl${remote:-}${3:+ -n $3}"
  fields='' marks='' spared='' extra='' action='' rows='' claims='' has_looked=''
  honour_keep=yes one_by_one=yes cascade=background
  unset -v names selector
}

# These objects, even if they are annotated keep.
select_names() {
  names=$* selector='' honour_keep=no
}

# These objects, unless they are annotated keep.
select_found() {
  names=$* selector=''
}

# For many names, one list is far quicker than one for each.
list_at_once() {
  one_by_one=no
}

select_labels() {
  names='' selector=$1
}

# select_release NAME NAMESPACE: what Helm has marked as that release's.
select_release() {
  select_labels app.kubernetes.io/managed-by=Helm
  marks="\"meta.helm.sh/release-name\":\"$1\" \"meta.helm.sh/release-namespace\":\"$2\""
}

# An object that is no hook was made by someone else, under the name of a hook that never ran.
select_hooks() {
  marks='"helm.sh/hook":'
}

select_fields() {
  fields=$1
}

spare() {
  spared=$(lines "$spared" "$@")
}

# spare_in NAMESPACE NAME
spare_in() {
  [ "$ns" != "$1" ] || spare "$2"
}

# is_installed NAMESPACED: asks discovery, since kubectl has the same words for a missing type and a failed call.
is_installed() {
  group=${type#*.}
  if ! answer=$(kube get --raw "/apis/$group" 2>&1); then
    case $answer in *'(NotFound)'*) return 1 ;; esac
    abort "$answer"
  fi
  served=''
  for version in $(lines "$answer" | tr ',{}' '\n' | awk -F '"' '$2 == "version" && !seen[$4]++ { print $4 }'); do
    answer=$(kube get --raw "/apis/$group/$version") || abort
    served=$served$answer
  done
  name_is="\"name\":\"${type%%.*}\"" kind_is="\"kind\":\"$kind\""
  served=$(lines "$served" | tr -d ' \n' | tr '{' '\n' | grep -v '"name":"[^"]*/' | grep -F -e "$name_is" -e "$kind_is")
  [ -n "$served" ] || return 1
  lines "$served" | grep -F "$name_is" | grep -F "$kind_is" | grep -qF "\"namespaced\":$1" && return
  action=''
  abort "$kind is not served as $type with namespaced: $1; set resource or clusterScoped. Served: $served"
}

nothing_installed() {
  echo "$type is not installed, so there is nothing to do"
  exit 0
}

# One kubectl makes ten calls at full speed, and five a second after that.
batches() {
  xargs -r -n 10
}

# A row has an object's name, deletion time, finalizers, $extra and annotations, with tabs between them.
row_format() {
  printf "%s{'\\\\t'}" '{.metadata.name}' '{.metadata.deletionTimestamp}' '{.metadata.finalizers}' "$extra"
  printf '%s' "{.metadata.annotations}{'\\n'}"
}

# fetch TYPE SELECTOR FIELDS: prints the rows of the objects in $names or, with none, of those that match.
# It never gets by name: for an absent object kubectl would go on to read the Namespace, and be refused.
fetch() {
  format="jsonpath={range .items[*]}$(row_format){end}"
  if [ -z "$names" ]; then
    kube get "$1" --selector="$2" --field-selector="$3" -o "$format"
  elif [ "$one_by_one" = yes ]; then
    for name in $names; do
      kube get "$1" --field-selector="metadata.name=$name${3:+,$3}" -o "$format" || return
    done
  else
    everything=$(kube get "$1" --field-selector="$3" -o "$format") || return
    only "$(lines $names)" "$everything"
  fi
}

# Prints the names of rows. One that would not stay one word on a command line is never acted on.
names_of() {
  awk -F '\t' '$1 ~ "^[A-Za-z0-9][-A-Za-z0-9_.:@/]*$" { print $1 }'
}

# only NAMES ROWS
only() {
  lines "$1" "$2" | awk -F '\t' 'NF < 2 { listed[$0] = 1 } NF > 1 && $1 != "" && ($1 in listed)'
}

# without NAMES ROWS
without() {
  lines "$1" "$2" | awk -F '\t' 'NF < 2 { listed[$0] = 1 } NF > 1 && $1 != "" && !($1 in listed)'
}

# Passes the rows whose annotations hold all of $marks.
marked() {
  awk -F '\t' -v marks="$marks" '{ for (i = split(marks, mark, " "); i > 0; i--) if (!index($5, mark[i])) next; print }'
}

# Passes the rows that are annotated keep.
kept() {
  awk -F '\t' 'tolower($5) ~ /"helm\.sh\/resource-policy":"( |\\n)*keep( |\\n)*"/'
}

# spare_kept WHAT ROWS: spares, and drops from $rows, the names of those ROWS that are annotated keep.
spare_kept() {
  if [ "$honour_keep" = yes ]; then
    keep=$(lines "$2" | kept) || abort 'awk failed'
    for name in $(lines "$keep" | names_of); do
      echo "keeping $kind $name: $1 is annotated helm.sh/resource-policy: keep"
      spare "$name"
    done
  fi
  rows=$(without "$spared" "$rows") || abort 'awk failed'
}

# Sets $rows to the selected objects that are not spared.
find_objects() {
  found=$(fetch "$type" "$selector" "$fields") || abort
  rows=$(without "$spared" "$found" | marked) || abort 'awk failed'
  [ -n "$rows$has_looked" ] || echo "no $kind matches" >&2
  has_looked=yes
  spare_kept it "$rows"
}
