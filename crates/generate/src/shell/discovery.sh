# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# Types that a cluster need not have.

## Asks the API group itself, since kubectl has the same words for a missing type and a failed call.
is_served() {
  ask get --raw "/apis/${type#*.}"
  for version in $(lines "$answer" | grep -oE '"groupVersion": *"[^"]*' | cut -d '"' -f 4 | sort -u); do
    ask get --raw "/apis/$version"
    #if check_type_names
    [ -z "${check_type_names-}" ] || check_names
    #end
    ! lines "$answer" | grep -qE "\"name\": *\"${type%%.*}\"" || return 0
  done
  echo "$type is not installed" && false
}
#if pass_if_not_installed
pass_if_not_installed() { is_served || exit 0; on_missing_type=pass_if_not_installed; }
#end

# A wrong plural would pass for a missing type, and a wrong scope would have kubectl look in another place.
check_names() {
  plural="\"name\":\"${type%%.*}\"" singular="\"kind\":\"$kind\"" namespaced=false
  [ -z "$namespace${all_namespaces-}" ] || namespaced=true
  served=$(lines "$answer" | tr -d ' \n' | tr '{' '\n' | grep -v '"name":"[^"]*/' | grep -iF -e "$plural" -e "$singular")
  [ -z "$served" ] || lines "$served" | grep -F "$plural" | grep -iF "$singular" | grep -qF "\"namespaced\":$namespaced" ||
    fail "$kind is not served as $type with namespaced: $namespaced; set resource or clusterScoped. Served: $served"
}
