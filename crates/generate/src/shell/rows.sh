# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# Listing objects. Each is one line of text, called a row.

# list TYPE LABELS FIELDS NAMES: sets $found to the objects that the API server selects, one to a row.
## A row is like: v1 ConfigMap shop/state deleted=TIME finalizers=["a"] $extra, then a tab, its uid if a step
## needs that, and its annotations as JSON
list() {
  #if many_names
  if [ -n "${many_names-}" ] && [ -n "$4" ]; then
    list_many "$1" "$3" "$4"
    return
  fi
  #end
  found='' row='{.apiVersion} {.kind} {.metadata.namespace}/{.metadata.name} deleted={.metadata.deletionTimestamp}'
  #if any_name
  [ -z "${any_name-}" ] || row="${row%%/*}/{'\\t'}{.metadata}{'\\t'} ${row##* }"
  #end
  #if require_field no_wait patch_objects scale_objects
  format="jsonpath={range .items[*]}$row finalizers={.metadata.finalizers} $extra{'\\t'}{.metadata.uid} {.metadata.annotations} @KEEP_LABEL@{'\\n'}{end}"
  #else
  format="jsonpath={range .items[*]}$row finalizers={.metadata.finalizers} $extra{'\\t'}{.metadata.annotations} @KEEP_LABEL@{'\\n'}{end}"
  #end
  for name in ${4:-'*'}; do
    [ "$name" != '*' ] || name=''
    ask get "$1" ${list_flags-} --selector="$2" --field-selector="${name:+metadata.name=$name,}$3" -o "$format"
    #if any_name
    [ -z "${any_name-}" ] || answer=$(lines "$answer" | escape_names)
    #end
    #if require_field
    [ -z "${tests-}" ] || [ "$1" != "$type" ] || [ -z "$answer" ] || drop_failing "$1" "$2" "${name:+metadata.name=$name,}$3"
    #end
    found=$(lines "$found" "$(lines "$answer" | grep -F "${name:+/$name deleted=}")" | grep .)
  done
}

# list_many TYPE FIELDS NAMES: one list for each name would be slow. A table, which holds no object's content, shows
# which other objects there are, so that the API server can leave those out.
list_many() {
  read_table "$1" '' "$2"
  list "$1" '' "$(all_but "$(lines $3)")$2" ''
  found=$(lines $3 "$found" | awk 'NF == 1 { wanted[$1] = 1 } NF > 1 && (substr($3, index($3, "/") + 1) in wanted)')
}

# The selector also matches other releases' objects. kubectl holds all that it lists, so it lists a twentieth at a time.
list_in_groups() {
  read_table "$type" "$labels" "$fields"
  total=$(lines "$table" | wc -l) first=1 all_rows=''
  size=$((total > 200 ? (total + 19) / 20 : 10))
  while [ "$first" -le "$total" ]; do
    list "$type" "$labels" "$(all_but "$(lines "$table" | sed -n "$first,$((first + size - 1))p")")$fields" ''
    all_rows=$(lines "$all_rows" "$found" | grep .) first=$((first + size))
  done
  found=$(lines "$all_rows" | sort -u -k 3,3)
}

# read_table TYPE LABELS FIELDS: sets $table to the names of those objects, as far as they are plain words.
read_table() {
  ask get "$1" --selector="$2" --field-selector="$3" --no-headers
  table=$(lines "$answer" | cut -d ' ' -f 1 | grep -xE '[-[:alnum:]_.:]+')
}

# all_but NAMES: prints a field selector that leaves out the $table's other objects, or as many as fit in one argument.
all_but() {
  lines "$1" >wanted
  lines "$table" | grep -vxFf wanted | sed 's/..*/metadata.name!=&,/' | tr -d '\n' | cut -c 1-100000 | sed 's/[^,]*$//'
}

# The names of some kinds may hold any character, a line break too. So such a name is cut from the object's metadata,
# where it is escaped as JSON, and its spaces and apostrophes are escaped in the same way.
escape_names() {
  awk -F '\t' '
    function escape(text, character, code,  pieces, count, i) {
      count = split(text, pieces, "[" character "]"); text = pieces[1]
      for (i = 2; i <= count; i++) text = text "\\" "u00" code pieces[i]
      return text
    }
    NF {
      name = $2; sub(/,"ownerReferences":\[.*/, "", name); sub(/.*"name":"/, "", name); match(name, /^([^"\\]|\\.)*/)
      print $1 escape(escape(substr(name, 1, RLENGTH), " ", "20"), "\047", "27") $3 "\t" $4
    }'
}

## Filters of rows. Given -v, the first two pass the other rows.
to_be_kept() { grep ${1-} -iE "$keep_marks"; }
being_deleted() { grep ${1-} ' deleted=[0-9]'; }
names_of() { sed 's/ deleted=.*//; s|.*/||' | grep .; }

## Given names, kubectl would make only five calls a second. Given manifests it has no such limit, and takes any number.
as_manifests() {
  while read -r version its_kind path _; do
    printf '{"apiVersion":"%s","kind":"%s","metadata":{"namespace":"%s","name":"%s"}}\n' \
      "$version" "$its_kind" "${path%/*}" "${path#*/}"
  done
}
