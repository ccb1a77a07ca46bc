# --- The reasons to spare an object that hold unless the step turns them off: kept and foreign

# The keep marks. One of the values must be an item of the annotation's list, in any case of letters.
# Those with the value `disabled` count as labels too.
KEEP_MARKS='helm.sh/resource-policy=[^ ]*
argocd.argoproj.io/sync-options=Delete=false
argocd.argoproj.io/sync-options=Delete=confirm
cli-utils.sigs.k8s.io/on-remove=keep
client.lifecycle.config.k8s.io/deletion=detach
kapp.k14s.io/delete-strategy=orphan
werf.io/resource-policy=keep|skip-delete
kustomize.toolkit.fluxcd.io/prune=disabled
kustomize.toolkit.fluxcd.io/reconcile=disabled
fluxcd.controlplane.io/prune=disabled
action.timoni.sh/prune=disabled'

# spare REASON WORDS [CONDITION]: takes the rows of the file `sparing` out of `to-change`.
spare() {
  if [ -s sparing ]; then
    log_objects "[$1] $2" sparing
    filter_file to-change not_in sparing
    cut -d ' ' -f 1,2 sparing | sed "s/\$/ ($1${3:+, $3})/" >>spared
  fi
}

spare_kept() {
  spared_as_kept <to-change >sparing
  spare kept 'keeping, as marked to be kept'
}

spared_as_kept() {
  case $STEP_INCLUDE_KEPT in
    '') marked_kept ;;
    by-helm) sed 's| mark:helm.sh/resource-policy=[^ ]*||' | marked_kept ;;
  esac
}

marked_kept() {
  local blank='(\\\\x20|\\\\[tnr])*' patterns
  patterns=$(lines "$KEEP_MARKS" | sed "s/^/ mark:/; s/=/=([^ ]*,)?$blank(/; s/\$/)$blank(,| |\$)/")
  matching -F ' mark:' | matching -iE -e "$patterns"
}

step_deletes() {
  case $STEP_VERB in
    delete*) ;;
    *) return 1 ;;
  esac
}

# In another cluster, no object is of this release.
spares_foreign() {
  step_deletes && [ -z "$STEP_INCLUDE_FOREIGN$STEP_CLUSTER" ]
}

spare_foreign() {
  if spares_foreign; then
    belonging_to another <to-change >sparing
    spare foreign 'keeping, as it belongs to another release or Application'
  fi
}

ownership_columns() {
  key_column release annotations meta.helm.sh/release-name
  key_column release-namespace annotations meta.helm.sh/release-namespace
  key_column tracking-id annotations argocd.argoproj.io/tracking-id
}

# belonging_to this|another: the rows whose annotations give them to such a release or Application.
# An object that both claim is another's.
belonging_to() {
  matching -E ' (release|tracking-id)=[^ ]' |
    awk -v wanted="$1" -v generated_for="$POD_NAMESPACE/$JOB_RELEASE" \
      -v application="$(application_of <"$HOME/sample")" "$AWK_COLUMN"'
      function release() { return column("release-namespace") "/" column("release") }
      FILENAME == ARGV[1] { installed_as = release(); next }
      {
        owner = "this"
        if (column("release") != "" && release() != generated_for && release() != installed_as) {
          owner = "another"
        }
        if (column("tracking-id") != "" && index(column("tracking-id"), application ":") != 1) {
          owner = "another"
        }
      }
      owner == wanted' "$HOME/sample" -
}
