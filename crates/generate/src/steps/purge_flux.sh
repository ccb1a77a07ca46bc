# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# What `flux uninstall` does, with waits.

# delete_type KIND TYPE NAMESPACE [FLAG]
delete_type() {
  kind=$1 type=$2 namespace=$3 action="delete${4:+ $4}"
  repeat find_objects delete_rows
}

# With its controllers gone, nothing else would clear the finalizers of Flux's objects.
delete_definitions_and_their_objects() {
  kind=CustomResourceDefinition type=customresourcedefinitions.apiextensions.k8s.io namespace='' action=delete
  # Custom resources have plain names, so they can be listed in the $format that `list` has just used.
  any_name='' cleared=no
  repeat find_definitions clear_and_delete
}

# Spares a definition that would take kept objects along. One that cannot be looked into waits for the next round.
find_definitions() {
  find_objects
  definitions=$rows rows='' awaited='' finalized=''
  for definition in $(lines "$found" | names_of); do
    own=$(lines "$definitions" | named_in "$definition")
    if [ "$(seconds_left)" -gt -5 ] && kube 5 30 get "$definition" --all-namespaces -o "$format"; then
      finalized=$(lines "$finalized" "$answer" | cut -f 1 | grep ' finalizers=\[')
      spare_holder "$own" "$answer" || rows=$(lines "$rows" "$own" | grep .)
    else
      error=$(tail -n 1 errors) awaited=$(lines "$awaited" "$own" | grep .)
    fi
  done
  [ "$cleared" = yes ] || awaited=$(lines "$awaited" "$finalized" | grep .)
}

clear_and_delete() {
  set_finalizers "$finalized" null
  [ "$(lines "$answer" | grep -c .)" -lt "$(lines "$finalized" | grep -c .)" ] || cleared=yes
  delete_rows
}

# spare_holder ROW CONTENTS: spares a definition or a namespace, if any of the rows CONTENTS is kept.
spare_holder() {
  inside=$(lines "$2" | to_be_kept) && [ -n "$1" ] || return 1
  kept=$(lines "$kept" "$1")
  report "keeping $kind $(lines "$1" | names_of), which holds objects marked to be kept" "$inside"
}

# delete_namespace NAME
delete_namespace() {
  kind=Namespace type=namespaces namespace='' names=$1 labels='' action=delete any_name=yes
  repeat find_namespace delete_rows
}

find_namespace() {
  find_objects
  own=$(lines "$rows" | being_deleted -v)
  [ -n "$own" ] || return 0
  rows='' namespace=$names list_flags=--ignore-not-found contents=''
  say "looking for kept objects in namespace $names; keepNamespace does without that"
  ask api-resources --namespaced --verbs=list,delete -o name
  for inner_type in $(lines "$answer" | grep -vxE 'events(.events.k8s.io)?'); do
    list "$inner_type" '' '' ''
    contents=$(lines "$contents" "$found" | to_be_kept)
  done
  namespace='' list_flags=''
  spare_holder "$own" "$contents" || rows=$own
}
