# --- Sparing what is beyond the reach that the guard has allowed

# `require-absent` only protects, so it sees every object.
is_reach_limited() {
  [ "$STEP_VERB" != require-absent ] && [ "$REACH$FAILED_INSTALL" != everything ]
}

# Whether the guard leaves the step anything to do.
is_step_in_reach() {
  case $STEP_VERB/$REACH/${FAILED_INSTALL:+failed} in
    require-absent/*) [ -z "$REMOVES_NOTHING" ] ;;
    */nothing/*) return 1 ;;
    # These empty a whole cluster, which may be older than the install.
    drain-volumes/*/failed | purge-flux/*/failed) return 1 ;;
    # A patch can tell an operator to destroy data when Helm deletes the object.
    patch/release/*) [ -z "$STEP_CLUSTER" ] && blocks_next_install ;;
    */release/*) [ -z "$STEP_CLUSTER" ] ;;
  esac
}

# Whether the step's objects hold no data, and would break the next install if they were left.
blocks_next_install() {
  case $STEP_RESOURCE in
    *webhookconfigurations.admissionregistration.k8s.io) ;;
    apiservices.apiregistration.k8s.io | leases.coordination.k8s.io) ;;
    *) return 1 ;;
  esac
}

spare_out_of_reach() {
  if [ -n "$FAILED_INSTALL" ]; then
    older_than_install <to-change >sparing
    spare older 'sparing, as older than the failed install'
  fi
  if [ "$REACH" = release ]; then
    find_left_by_helm
    spare notMeant 'sparing, as the uninstall is not meant'
  fi
}

older_than_install() {
  awk -v time="${FAILED_INSTALL% *}" -v version="${FAILED_INSTALL#* }" "$AWK_COLUMN"'
    column("created") < time || (column("created") == time && column("version") + 0 < version + 0)'
}

# Writes the selected objects that would outlast Helm's own uninstall to the file `sparing`.
find_left_by_helm() {
  : >sparing
  if blocks_next_install; then
    return
  fi
  deleted_by_helm <to-change >going-along
  not_in going-along <to-change >contents
  if [ -n "$ASKS_FLUX$HAS_OWNER" ] && [ -s contents ]; then
    add_contents_of_holders
  fi
  cut -d ' ' -f 4 going-along >>"$HOME/going"
  filter_file "$HOME/going" sort -u
  without_dependants <to-change >sparing
}

# The release's own objects. An operator may copy Helm's annotations to what it makes, so the object
# must also have been written by the program that wrote the sample.
deleted_by_helm() {
  matching -v ' mark:helm.sh/resource-policy=' | awk "$AWK_COLUMN"'
    function release() { return column("release-namespace") "/" column("release") }
    FILENAME == ARGV[1] {
      own = release()
      for (i = split(column("managers"), names, ","); i > 0; i--) {
        is_helm[names[i]] = names[i] != "krm-teardown"
      }
      next
    }
    column("release") != "" && release() == own {
      for (i = split(column("managers"), names, ","); i > 0; i--) {
        if (is_helm[names[i]]) {
          print
          next
        }
      }
    }' "$HOME/sample" -
}

# Adds to `going-along` the rows of `contents` whose CRD or Namespace is the release's. Only a step
# that reaches beyond the Job's namespace has the permission to ask.
add_contents_of_holders() {
  local namespace definitions=/apis/apiextensions.k8s.io/v1/customresourcedefinitions
  if [ -z "$STEP_NAMESPACE" ] && [ "$STEP_PRESENCE" != built-in ] &&
    is_deleted_by_helm "$definitions/$STEP_RESOURCE"; then
    cat contents >>going-along
  elif [ "$STEP_IS_NAMESPACED" = true ] && [ "$STEP_NAMESPACE" != "$POD_NAMESPACE" ]; then
    for namespace in $(namespaces_of <contents); do
      if is_deleted_by_helm "/api/v1/namespaces/$namespace"; then
        matching "^[^ ]* $namespace/" <contents >>going-along
      fi
    done
  fi
}

# is_deleted_by_helm URL: each object is asked for once in a step.
is_deleted_by_helm() {
  local file="holders/${1##*/}"
  mkdir -p holders
  if [ ! -e "$file" ]; then
    get_object "$file" "$1" "$(origin_columns)" || true
  fi
  [ -n "$(deleted_by_helm <"$file")" ]
}

# Drops the rows whose uid is in $HOME/going, and those whose owners all are, which it adds there.
# So the Job knows a dependant only if this step or an earlier one has selected the owner.
without_dependants() {
  awk -v file="$HOME/going" "$AWK_COLUMN"'
    function has_only_going_owners(row,  i, count, uids) {
      count = split(owners[row], uids, ",")
      for (i = 1; i <= count; i++) {
        if (!(("uid=" uids[i]) in going)) {
          return 0
        }
      }
      return count > 0
    }
    FILENAME == ARGV[1] { going[$1] = 1; next }
    !($4 in going) { rows[++count] = $0; uid[count] = $4; owners[count] = column("owner-uids") }
    END {
      do {
        found = 0
        for (row = 1; row <= count; row++) {
          if (!(uid[row] in going) && has_only_going_owners(row)) {
            going[uid[row]] = found = 1
            print uid[row] >>file
          }
        }
      } while (found)
      for (row = 1; row <= count; row++) {
        if (!(uid[row] in going)) {
          print rows[row]
        }
      }
    }' "$HOME/going" -
}
