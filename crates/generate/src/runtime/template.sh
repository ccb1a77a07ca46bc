# --- The Go template with which kubectl turns objects into rows
#
# A row is like this, where the step chooses the further columns:
#
#   ConfigMap shop/state v1 uid=UID deleted=TIME finalizers=a,b COLUMN=VALUE... mark:KEY=VALUE...
#
# The template is written one action to a line, without the braces.

# row_template TESTS COLUMNS: its first line of output is the token for the next page. The items of a
# built-in list have no kind. Theirs is the list's, less the four letters of `List`.
row_template() {
  cat <<'EOF'
    $missing := "\x00"
    range .pages
      urlquery (or .metadata.continue "")
    end
    println
    range $list := .pages
    $kind := slice .kind 0 (len (slice .kind 4))
    range .items
      $selected := true
EOF
  lines "$1"
  cat <<'EOF'
      if $selected
        printf "%s\t%s/" (or .kind $kind) (or .metadata.namespace "")
        printf "%+q\t%s" .metadata.name $list.apiVersion
EOF
  column uid .metadata.uid
  column deleted .metadata.deletionTimestamp
  list_column finalizers .metadata.finalizers .
  lines "$2"
  mark_columns annotations "$(lines "$KEEP_MARKS" | keys_of_marks)"
  mark_columns labels "$(lines "$KEEP_MARKS" | matching '=disabled$' | keys_of_marks)"
  lines println end end end
}

# column NAME FIELD
column() {
  lines "printf \"\\t$1=%+q\" (print (or $2 \"\"))"
}

# list_column NAME LIST FIELD: that field of each item that has it, with commas between them.
list_column() {
  lines "print \"\\t$1=\"" "range $2" "with $3" 'printf "%+q," (print .)' end end
}

# key_column NAME labels|annotations KEY
key_column() {
  lines "print \"\\t$1=\"" "with .metadata.$2" "printf \"%+q\" (or (index . \"$3\") \"\")" end
}

keys_of_marks() {
  sed 's/=.*/"/; s/^/"/' | tr '\n' ' '
}

# mark_columns labels|annotations QUOTED_KEYS
mark_columns() {
  lines "range \$key, \$value := .metadata.$1" "if eq \$key $2"
  lines 'printf "\tmark:%s=%+q" $key (print $value)' end end
}

# field_is VALUE KEY...: a test that the scalar at this path is VALUE, which is escaped as in JSON.
field_is() {
  local value=$1 number
  shift
  look_up_field "$@"
  lines "\$equal := eq (print \$field) \"$value\""
  # kubectl reads every number as a float, and prints a large or small one with an exponent.
  number=$(lines "$value" | matching -xE -e '-?(0|[1-9][0-9]{0,30})([.][0-9]+)?')
  if [ -n "$number" ]; then
    lines 'if eq (printf "%T" $field) "float64"' "\$equal = eq \$field ${number}e0" end
  fi
  lines 'if not $equal' '$selected = false' end
}

# field_starts_with PREFIX KEY...: a test that the field exists, and starts so.
field_starts_with() {
  local prefix=$1
  shift
  look_up_field "$@"
  lines "if or (eq (print \$field) \$missing) (ne (printf \"%.${#prefix}s\" \$field) \"$prefix\")"
  lines '$selected = false' end
}

# look_up_field KEY...: sets $field. Unlike `index`, this takes objects of any shape.
look_up_field() {
  local key
  lines '$field := .'
  for key in "$@"; do
    cat <<'EOF'
      $parent := $field
      $field = $missing
      if eq (printf "%T" $parent) "map[string]interface {}" "[]interface {}"
        range $key, $value := $parent
EOF
    lines "if eq (print \$key) \"$key\"" '$field = $value' end end end
  done
}

# The braces are added one at a time: two would mean something to Helm, in a chart's template.
as_go_template() {
  sed '/^ *$/d; s/.*/{&}/; s/.*/{&}/' | tr -d '\n'
}

# Makes one word of each column, so that no name or value can pass for another column. What is
# escaped stays so, in a form that YAML reads in double quotes.
escape_rows() {
  local tab
  tab=$(printf '\t')
  sed -e 's/\\\\/\\x5c/g' -e 's/\\"/\\x22/g' -e "s/'/\\\\x27/g" -e 's/ /\\x20/g' \
    -e "s/,$tab/$tab/g" -e 's/,$//' -e 's/"//g' -e "s/$tab/ /g"
}
