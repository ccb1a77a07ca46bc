# --- Filters that read rows and print rows

lines() {
  printf '%s\n' "$@"
}

# As grep, for which finding nothing is no error.
matching() {
  grep "$@" || [ $? = 1 ]
}

terminating() {
  matching ' deleted=[0-9]'
}

not_terminating() {
  matching -v ' deleted=[0-9]'
}

with_finalizers() {
  matching ' finalizers=[^ ]'
}

# Prints the name of each row, without its namespace.
names_of() {
  cut -d ' ' -f 2 | cut -d / -f 2-
}

# Prints each namespace once.
namespaces_of() {
  cut -d ' ' -f 2 | cut -d / -f 1 | sort -u
}

# values_of COLUMN: prints that column of each row.
values_of() {
  sed "s/.* $1=//; s/ .*//"
}

# An awk function that gives the value of a named column of the current row.
AWK_COLUMN='
  function column(name,  i) {
    for (i = 4; i <= NF; i++) {
      if (index($i, name "=") == 1) {
        return substr($i, length(name) + 2)
      }
    }
  }'

# also_in FILE: the rows whose namespace and name are those of a row in FILE, of whatever kind.
also_in() {
  awk 'FILENAME == ARGV[1] { listed[$2] = 1; next } $2 in listed' "$1" -
}

not_in() {
  awk 'FILENAME == ARGV[1] { listed[$2] = 1; next } !($2 in listed)' "$1" -
}

# with_uid_in FILE: the rows whose uid is that of a row in FILE.
with_uid_in() {
  awk 'FILENAME == ARGV[1] { listed[$4] = 1; next } $4 in listed' "$1" -
}

# named_in FILE: the rows whose name is a line of FILE, in whatever namespace.
named_in() {
  awk '
    FILENAME == ARGV[1] { listed[$1] = 1; next }
    substr($2, index($2, "/") + 1) in listed' "$1" -
}

# only_names NAMES: all rows, if there are no names.
only_names() {
  if [ -z "$1" ]; then
    cat
  else
    lines "$1" | tr -s ' ' '\n' >wanted-names
    named_in wanted-names
  fi
}

# only_name_pattern PATTERN: all rows, if there is no pattern.
only_name_pattern() {
  if [ -z "$1" ]; then
    cat
  else
    cat >all-rows
    names_of <all-rows | matching -xE -e "$1" >wanted-names
    named_in wanted-names <all-rows
  fi
}

# Prints `["a","b"]` for `a,b`.
as_json_list() {
  lines "[$(lines "$1" | sed 's/[^,][^,]*/"&"/g')]"
}

# filter_file FILE FILTER...: replaces the file by the rows that pass the filter.
filter_file() {
  local file=$1
  shift
  "$@" <"$file" >filtered
  mv filtered "$file"
}

# Given names, kubectl makes only five calls a second. Given manifests, it has no such limit.
as_manifests() {
  awk '{
    slash = index($2, "/")
    print "---"
    print "apiVersion: " $3
    print "kind: " $1
    printf "metadata: {namespace: \"%s\", ", substr($2, 1, slash - 1)
    printf "name: \"%s\"}\n", substr($2, slash + 1)
  }'
}
