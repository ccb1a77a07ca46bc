# --- Listing objects
#
# `kubectl get` holds every object of a list in memory at once. So the list is fetched a page at a
# time, and a second kubectl turns the pages into rows. Small pages share one, as it is slow to start.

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
  : >pages
  if [ -n "$names" ] && [ "$(lines "$names" | wc -w)" -le "$MAX_NAMES_LISTED_SINGLY" ]; then
    for name in $names; do
      list_pages "$call_with" "$url" "$selector" "metadata.name=$name${fields:+,$fields}" || return
    done
  else
    list_pages "$call_with" "$url" "$selector" "$fields" || return
  fi
  add_pages_to_listing
  only_names "$names" <listing >"$into" || fail 'cannot store the list of objects'
}

# get_object FILE URL COLUMNS: writes one row, or else gives the status of `retry_if_allowed`.
get_object() {
  : >"$1"
  retry_if_allowed call_kubectl get --raw "$2" || return
  { echo '{"apiVersion": "v1", "kind": "List", "items": [' && cat answer && echo ']}'; } >pages
  row_template '' "$3" | as_go_template >template
  render_pages
  tail -n +2 page-rows | escape_rows >"$1"
}

# list_pages CALL_WITH URL SELECTOR FIELDS: adds rows to the file `listing`, and may leave the last
# page in the file `pages`.
list_pages() {
  local call_with=$1 url=$2 selector fields token=''
  selector=$(url_encode "$3") || fail 'cannot encode the selector'
  fields=$(url_encode "$4") || fail 'cannot encode the field selector'
  url="$url?labelSelector=$selector&fieldSelector=$fields"
  while true; do
    "$call_with" fetch_page "$url${token:+&continue=$token}" || return
    token=''
    if grep -qE '"continue": *"[^"]' page || [ "$(wc -c <pages)" -gt 1000000 ]; then
      add_pages_to_listing
      read -r token <page-rows || fail 'cannot read the list of objects'
    fi
    if [ -z "$token" ]; then
      return 0
    fi
    # The next page aims at two thirds of the limit, since its objects may be larger.
    PAGE_OBJECTS=$((PAGE_OBJECTS * MAX_PAGE_BYTES * 2 / 3 / $(wc -c <page)))
    PAGE_OBJECTS=$(clamp "$PAGE_OBJECTS" 1 "$MAX_PAGE_OBJECTS")
  done
}

add_pages_to_listing() {
  if [ -s pages ]; then
    render_pages
    tail -n +2 page-rows | escape_rows >>listing || fail 'cannot store the list of objects'
    : >pages
  fi
}

# fetch_page URL: adds it to the file `pages`. Most steps end on an empty list, which is left out.
fetch_page() {
  download_page "$1" || return
  if grep -qE '"(name|continue)": *"[^"]' page; then
    if [ -s pages ]; then
      echo , >>pages
    fi
    cat page >>pages || fail 'cannot store the list of objects'
  elif ! grep -qE '"items": *(\[ *\]|null)' page; then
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

# Writes the file `page-rows`. `annotate --local` calls no server, and removing an absent annotation
# changes nothing. The pages are wrapped, so that kubectl takes them for one object. Its own message
# would quote them, and they may hold Secrets.
render_pages() {
  {
    echo '{"apiVersion": "v1", "kind": "Pages", "metadata": {"name": "pages"}, "pages": ['
    cat pages
    echo ']}'
  } | env "$QUICK_START" kubectl annotate --local -f - absent- -o go-template-file=template \
    >page-rows 2>/dev/null || fail 'kubectl cannot read what the API server has sent'
}

url_encode() {
  lines "$1" | sed 's/%/%25/g; s/ /%20/g; s/#/%23/g; s/&/%26/g; s/+/%2B/g; s/;/%3B/g'
}
