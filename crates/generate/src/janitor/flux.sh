# --- The judge: which release a HelmRelease of Flux owns

AWK_FLUX='
  # Takes the row and the NAMESPACE/NAME of a HelmRelease, and fills the owner arrays under the name
  # of its release.
  function add_owner(row, path,    part, name, history) {
    split(path, part, "/")
    # With a kubeConfig, the release is in another cluster.
    if (column(row, "kubeConfig") != "" || storage_namespace(row, part[1]) != namespace "") {
      return
    }
    name = release_name(row, part[2])
    split(column(row, "history"), history, ",")
    if (history[1] != "" && history[1] != name "") {
      # The release that exists still has the earlier name.
      name = history[1]
      owner_is_renaming[name] = 1
    }
    owner[name] = path
    owner_row[name] = row
    owner_count[name]++
    if (column(row, "deleted") != "") {
      owner_is_going[name] = 1
    }
    if (column(row, "suspend") == "true") {
      owner_is_suspended[name] = 1
    }
  }

  function storage_namespace(row, own_namespace,    wanted) {
    wanted = first_of(column(row, "storageNamespace"), own_namespace)
    return first_of(column(row, "storedIn"), wanted)
  }

  function release_name(row, own_name,    target, default_name) {
    target = column(row, "targetNamespace")
    default_name = target == "" ? own_name : target "-" own_name
    return shortened(first_of(column(row, "releaseName"), default_name))
  }

  # Flux cuts a name that is too long for Helm, and ends it with a hash. The name goes into a shell
  # command, so it must be one plain word, as every valid name of a release is.
  function shortened(name,    command, hash) {
    if (length(name) <= 53 || name !~ /^[a-z0-9.-]+$/) {
      return name
    }
    command = "printf %s " name " | sha256sum"
    command | getline hash
    close(command)
    return substr(name, 1, 40) "-" substr(hash, 1, 12)
  }
'
