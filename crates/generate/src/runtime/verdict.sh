# --- The guard `meant`: what kind of uninstall this is, and so how far the steps reach

# The guard runs in a subshell, so it leaves these variables in files.
start_verdict() {
  mkdir -p verdict
  touch markers job sample going
  # everything, release (what Helm deletes anyway) or nothing, and why it is not everything.
  remember REACH everything
  remember WHY ''
  # If so, even `require-absent` has nothing to protect.
  remember REMOVES_NOTHING ''
  # When a first install that never succeeded began: a time and a resourceVersion.
  remember FAILED_INSTALL ''
  # helm, flux, argocd or destroy. Empty until it is known.
  remember APPLIER "${KRM_TEARDOWN_MEANT:+destroy}"
  # Under Flux, the release's HelmRelease as NAMESPACE/NAME, and when that was deleted.
  remember HELM_RELEASE ''
  remember HELM_RELEASE_DELETED ''
  # Whether the markers are of the release that is being uninstalled, and the Job may change them.
  remember OWNS_MARKERS ''
}

# remember NAME VALUE
remember() {
  lines "$2" >"$HOME/verdict/$1"
  read -r "${1?}" <"$HOME/verdict/$1"
}

load_verdict() {
  local name
  # shellcheck disable=SC2045
  for name in $(ls verdict); do
    read -r "${name?}" <"verdict/$name"
  done
}

# hold_back REACH CAUSE: the reach only ever shrinks.
hold_back() {
  if [ -n "$DRY_RUN" ]; then
    lines "would skip: $2"
  elif [ "$REACH" != nothing ] && [ "$REACH" != "$1" ]; then
    remember REACH "$1"
    remember WHY "$2"
  fi
}

# unsure REACH CAUSE ADVICE
unsure() {
  if [ "$WHEN_UNSURE" = run ]; then
    lines "$2; going on, as whenUnsure says"
  else
    hold_back "$1" "$2. $3"
  fi
}

removes_nothing() {
  hold_back nothing "$1"
  remember REMOVES_NOTHING yes
}

judge_uninstall() {
  echo '== guard'
  if [ "$APPLIER" = destroy ]; then
    read_markers || true
    heed_owner nothing
  elif ! read_markers || ! read_own_job; then
    unsure_without_rights
    heed_owner nothing
  elif [ -n "$DRY_RUN" ]; then
    foresee_verdict
  elif [ -n "$(application_of <"$HOME/job")" ]; then
    judge_under_argocd
  else
    judge_under_helm
  fi
  if [ -n "$OWNS_MARKERS" ] && ! is_last_job && ! write_record unfinished; then
    unsure_without_rights
  fi
}

unsure_without_rights() {
  if [ -z "$EXISTING_ACCOUNT" ]; then
    fail "$(tail -n 1 errors)"
  fi
  remember OWNS_MARKERS ''
  unsure nothing "the account $EXISTING_ACCOUNT cannot tell whether this uninstall is meant" \
    "Let it list Jobs, and list, patch and delete the ConfigMaps $(marker_name '*'). \
Or set whenUnsure: run"
}

# A dry run comes before the uninstall, so it tells only what would hold a Job back as things stand.
foresee_verdict() {
  find_helm_release
  judge_install
  if [ -n "$FAILED_INSTALL" ]; then
    hold_back release 'the first install never succeeded, so what is older stays'
  fi
  heed_owner release
  if [ "$OWNER_STATE" != silent ] || [ "$OTHER_JOB" = pre-delete ]; then
    return
  elif [ -z "$(application_of <"$HOME/sample")" ]; then
    heed_helm_release
  elif [ "$JOB_EVENT" = pre-delete ] && [ -z "$ASKS_ARGOCD" ]; then
    unsure nothing 'the Job cannot read the Application' 'Set ownerNamespace'
  fi
}

judge_under_helm() {
  local application
  application=$(application_of <"$HOME/sample")
  find_helm_release
  judge_install
  refuse_if_other_release
  if [ -z "$(values_of release <"$HOME/sample")$HAS_INSTALL_FAILED$application" ]; then
    remember APPLIER ''
    unsure nothing 'no marker shows that Helm or Argo CD has installed these hooks' \
      'Finish by hand, or with krm-teardown destroy --hooks-only. Or set whenUnsure: run'
    heed_owner nothing
    return
  fi
  remember OWNS_MARKERS yes
  if [ "$JOB_EVENT" = post-delete ] && has_marker live; then
    remember OWNS_MARKERS ''
    removes_nothing "ConfigMap $(marker_name live) still exists, so the release was not removed"
  elif [ "$OTHER_JOB" = pre-delete ] && has_marker record; then
    follow_pre_delete
    heed_owner release
  elif [ -n "$application" ]; then
    hold_back nothing "Helm uninstalls a release that Argo CD's Application $application has taken over"
  else
    heed_owner release
    if [ "$OWNER_STATE" = silent ]; then
      heed_helm_release
    fi
  fi
}

# Argo CD also runs the hooks of an Application that is orphaned, or was never synced. And it does
# not always wait for a hook, so even a pre-delete Job may find the release gone.
judge_under_argocd() {
  local application
  application=$(application_of <"$HOME/job")
  remember APPLIER argocd
  if [ "$(application_of <"$HOME/sample")" != "$application" ]; then
    removes_nothing "the Application $application was never synced with these hooks"
    return
  fi
  # Unlike a marker, the Job cannot be changed by those who may only edit ConfigMaps.
  cp "$HOME/job" "$HOME/sample"
  remember OWNS_MARKERS yes
  heed_owner nothing
  if [ "$JOB_EVENT" = pre-delete ]; then
    heed_application "$application"
  elif has_marker live; then
    removes_nothing "ConfigMap $(marker_name live) still exists, so the Application is orphaned"
  elif [ "$OTHER_JOB" = pre-delete ]; then
    await_pre_delete_job
    read_markers
    follow_pre_delete
  fi
}

# Helm makes one marker as an install begins, and the other once the release has worked.
judge_install() {
  local begun installed
  begun=$(marker install-begun | age_of)
  installed=$(marker installed | age_of)
  HAS_INSTALL_FAILED=''
  if [ -z "$begun" ] && [ -n "$installed" ] && [ -n "${IS_FIRST_INSTALL-}" ]; then
    # The install has failed on the first marker, and made nothing. The other is an earlier
    # release's.
    begun='9999-01-01T00:00:00Z 0'
  elif [ -z "$begun" ] || is_before "$begun" "$installed"; then
    return
  fi
  HAS_INSTALL_FAILED=yes
  if [ "$ON_FAILED_INSTALL" != run ]; then
    remember FAILED_INSTALL "$begun"
  fi
  if [ "$ON_FAILED_INSTALL" = skip ]; then
    hold_back nothing 'the first install never succeeded, and the config has onFailedInstall: skip'
  fi
}

# Reads a row, and prints its creation time and its resourceVersion, which orders one second.
age_of() {
  awk "$AWK_COLUMN"'{ print column("created"), column("version") }'
}

# is_before AGE OTHER_AGE: not if the other is empty.
is_before() {
  [ -n "$2" ] && [ "$(lines "$1" "$2" | sort -k 1,1 -k 2,2n | head -n 1)" = "$1" ]
}

follow_pre_delete() {
  case $APPLIER/$(marker record | values_of reached) in
    */everything) ;;
    */release) hold_back release 'the pre-delete Job has held back' ;;
    */nothing) hold_back nothing 'the pre-delete Job has run no step' ;;
    */unfinished) hold_back nothing 'the pre-delete Job has failed' ;;
    argocd/*) hold_back nothing 'the pre-delete Job has left no record. It needs Argo CD 3.3' ;;
    *) unsure nothing 'the pre-delete Job has left no record' 'Its account must patch the markers' ;;
  esac
}

announce_verdict() {
  local limit='The steps reach only what Helm deletes anyway'
  if [ -n "$FAILED_INSTALL" ] && [ -z "$WHY" ]; then
    WHY='the first install never succeeded'
    limit='The steps spare what is older than that install'
  elif [ "$REACH" = nothing ]; then
    limit='No step changes anything'
  fi
  if [ -n "$WHY" ]; then
    lines "holding back: $WHY. $limit"
    leave_event TeardownSkipped "$WHY. $limit"
  fi
}
