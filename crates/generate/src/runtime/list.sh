# --- Listing objects
#
# `kubectl get` holds every object of a list in memory at once. So the list is fetched a page at a
# time, and a second kubectl turns each page into rows.

MAX_PAGE_BYTES=6000000
MAX_PAGE_OBJECTS=2500
PAGE_OBJECTS=500

# Up to this many names are listed one by one, which needs no permission on any other object.
MAX_NAMES_LISTED_SINGLY=30

# list_objects into=FILE resource=PLURAL [NAME=VALUE]...
#   api         the path of the type's API version
#   namespace   empty for all namespaces, and for a cluster-scoped type
#   names, selector, fields   what the API server selects by
#   tests, columns            parts of the row template
#   call_with   the function that makes each call, and decides about retries
# Gives the status of the first call that fails. A caller that tests that status turns `set -e` off,
# so every command here is checked: a selector that got lost would select everything.
list_objects() {
  local api=/api/v1 namespace='' names='' selector='' fields='' tests='' columns=''
  local call_with=retry_or_fail name
  local "$@"
  local url="$api${namespace:+/namespaces/$namespace}/$resource"
  row_template "$tests" "$columns" | as_go_template >template || fail 'cannot write a template'
  : >listing
  if [ -n "$names" ] && [ "$(lines "$names" | wc -w)" -le "$MAX_NAMES_LISTED_SINGLY" ]; then
    for name in $names; do
      list_pages "$call_with" "$url" "$selector" "metadata.name=$name${fields:+,$fields}" || return
    done
  else
    list_pages "$call_with" "$url" "$selector" "$fields" || return
  fi
  only_names "$names" <listing >"$into" || fail 'cannot store the list of objects'
}

# get_object FILE URL COLUMNS: writes one row, or else gives the status of `retry_if_allowed`.
get_object() {
  : >"$1"
  retry_if_allowed call_kubectl get --raw "$2" || return
  { echo '{"apiVersion": "v1", "kind": "List", "items": [' && cat answer && echo ']}'; } >page
  row_template '' "$3" | as_go_template >template
  render_page || fail "$(cat errors)"
  tail -n +2 page-rows | escape_rows >"$1"
}

# list_pages CALL_WITH URL SELECTOR FIELDS: adds the rows of every page to the file `listing`.
list_pages() {
  local call_with=$1 url=$2 selector fields token=''
  selector=$(url_encode "$3") || fail 'cannot encode the selector'
  fields=$(url_encode "$4") || fail 'cannot encode the field selector'
  url="$url?labelSelector=$selector&fieldSelector=$fields"
  while true; do
    "$call_with" fetch_page "$url${token:+&continue=$token}" || return
    read -r token <page-rows || fail 'cannot read the list of objects'
    tail -n +2 page-rows | escape_rows >>listing || fail 'cannot store the list of objects'
    if [ -z "$token" ]; then
      return 0
    fi
    # The next page aims at two thirds of the limit, since its objects may be larger.
    PAGE_OBJECTS=$((PAGE_OBJECTS * MAX_PAGE_BYTES * 2 / 3 / $(wc -c <page)))
    PAGE_OBJECTS=$(clamp "$PAGE_OBJECTS" 1 "$MAX_PAGE_OBJECTS")
  done
}

# fetch_page URL: writes the file `page-rows`, whose first line is the token for the next page.
fetch_page() {
  download_page "$1" || return
  if grep -qE '"(name|continue)": *"[^"]' page; then
    render_page
  elif grep -qE '"items": *(\[ *\]|null)' page; then
    # Most steps end on an empty list, which needs no second kubectl.
    echo >page-rows
  else
    echo 'error: the API server did not answer with a list' >errors
    return 1
  fi
}

# Writes the file `page`. A page that is too large is cut off, and asked for with fewer objects.
download_page() {
  local url=$1
  while [ "$PAGE_OBJECTS" -gt 1 ]; do
    get_raw "$url&limit=$PAGE_OBJECTS" | head -c "$MAX_PAGE_BYTES" >page
    if [ "$(wc -c <page)" -lt "$MAX_PAGE_BYTES" ]; then
      return "$(cat status)"
    fi
    PAGE_OBJECTS=$(((PAGE_OBJECTS + 7) / 8))
  done
  get_raw "$url&limit=1" >page
  return "$(cat status)"
}

# A pipe loses the exit status, so it goes to the file `status`.
get_raw() {
  local status=0
  timed "$(call_seconds)" kubectl get --raw "$SERVER_PATH$1" || status=$?
  echo "$status" >status
}

# `annotate --local` calls no server, and removing an absent annotation changes nothing. The list is
# wrapped, so that kubectl takes it for one object.
render_page() {
  {
    echo '{"apiVersion": "v1", "kind": "Page", "metadata": {"name": "page"}, "list":'
    cat page
    echo '}'
  } | kubectl annotate --local -f - absent- -o go-template-file=template >page-rows 2>/dev/null &&
    return
  # kubectl's own message quotes the objects, which may be Secrets.
  echo 'error: kubectl cannot read the list that the API server sent' >errors
  return 1
}

url_encode() {
  lines "$1" | sed 's/%/%25/g; s/ /%20/g; s/#/%23/g; s/&/%26/g; s/+/%2B/g; s/;/%3B/g'
}
