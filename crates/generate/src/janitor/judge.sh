# --- Judging which releases have expired
#
# The judge is one awk program, so that a namespace costs one process however many releases it has.
# Its parts are the AWK_ variables. In awk, the parameters after the gap are local variables.

# judge namespace=NAMESPACE owners=FILE revisions=FILE
# Prints a verdict for each release, with tabs between these fields, none of which is empty:
#
#   LAST_TRY NAMESPACE NAME REVISION STATUS OWNER AGE REASON OUTCOME
judge() {
  local "$@"
  lines "$RULES" | awk -v OFS='\t' -v now="$SWEEP_START" -v namespace="$namespace" \
    "$AWK_COLUMNS $AWK_DATES $AWK_RULES $AWK_FLUX $AWK_VERDICTS" - "$owners" "$revisions"
}

# The runtime escapes every space in a value, so no value can pass for a column.
AWK_COLUMNS='
  function has_column(row, key) {
    return index(row, " " key "=") > 0
  }

  function column(row, key,    value) {
    if (!has_column(row, key)) {
      return ""
    }
    value = substr(row, index(row, " " key "=") + length(key) + 2)
    sub(/ .*/, "", value)
    return value
  }

  function label(row, key) {
    return column(row, "label:" key)
  }

  function first_of(preferred, fallback) {
    return preferred != "" ? preferred : fallback
  }

  function joined(left, right) {
    return left (left != "" && right != "" ? " " : "") right
  }
'

AWK_VERDICTS='
  $1 == "Rule" { rules[++rule_count] = $0 }
  $1 == "HelmRelease" { add_owner($0, $2) }
  $1 == "Secret" { add_revision($0) }
  $1 == "Rollback" { is_rollback[$2] = 1 }
  END {
    for (release in latest) {
      print_verdict(release, latest[release])
    }
  }

  function add_revision(row,    name, newest) {
    name = label(row, "name")
    stored[name, label(row, "version")] = row
    newest = (name in latest) ? label(latest[name], "version") + 0 : 0
    if (name ~ /^[a-z0-9]/ && label(row, "version") + 0 > newest) {
      latest[name] = row
    }
  }

  function print_verdict(name, row,    result, age) {
    result = outcome(name, row)
    age = now - deployed_at(row)
    print tried_at(row), namespace, name, label(row, "version"),
      first_of(label(row, "status"), "-"), first_of(owner[name], "-"),
      as_span(age < 0 ? 0 : age), reason, result
  }

  function outcome(name, row,    expires_at) {
    expires_at = expiry(name, row, owner_row[name])
    if (expires_at == "never") {
      return reason == "none" ? "kept: nothing marks it" : "kept: exempt"
    }
    if (expires_at < 0 || deployed_at(row) < 0) {
      return "kept: the value is not valid"
    }
    if (expires_at > now + 0) {
      return "kept: expires in " as_span(expires_at - now)
    }
    return first_of(reason_to_leave(name, row, expires_at), "expired")
  }

  function reason_to_leave(name, row, expired_at) {
    if (label(row, "status") == "uninstalled") {
      return "left: it is uninstalled, and its history is kept"
    }
    if ((name in owner_is_going) || is_busy(row, expired_at)) {
      return "left for the next run: an operation is under way"
    }
    if (name in owner_is_renaming) {
      return "left for the next run: its HelmRelease is renaming it"
    }
    if (owner_count[name] > 1) {
      return "left: several HelmReleases name it"
    }
    if (name in owner_is_suspended) {
      return "left: its HelmRelease " owner[name] " is suspended"
    }
    return undone_by_rollback(name, row)
  }

  # Goes back to the last revision at which someone chose what decides the expiry. `Rollback` rows
  # come only with the revisions of one release.
  function undone_by_rollback(name, row,    own_reason, version, chosen, expires_at, earlier) {
    own_reason = reason
    chosen = reason
    expires_at = 0
    for (version = label(row, "version") + 0; (name, version - 1) in stored; version--) {
      earlier = expiry(name, as_if_latest(stored[name, version - 1], row), owner_row[name])
      if (reason != chosen && !(version in is_rollback)) {
        break
      }
      chosen = reason
      expires_at = earlier
    }
    reason = own_reason
    if (expires_at != "never" && expires_at >= 0 && expires_at <= now + 0) {
      return ""
    }
    return "left: a rollback undid revision " version ", under whose rule \"" chosen "\" it stays"
  }

  # Of two columns with one name, the first counts.
  function as_if_latest(earlier, row) {
    return " created=" column(row, "created") " label:status=" label(row, "status") " " earlier
  }

  # A killed Helm leaves the status as it is, so after an hour an operation counts as abandoned.
  function is_busy(row, expired_at,    status) {
    status = label(row, "status")
    if (status ~ /^pending/) {
      return is_within_hour(deployed_at(row)) || is_within_hour(expired_at)
    }
    return status == "uninstalling" && !tried_at(row) && is_within_hour(changed_at(row))
  }

  function is_within_hour(time) {
    return now - time < 3600
  }

  function deployed_at(row) {
    return parse_date(column(row, "created"))
  }

  function changed_at(row,    times, i, last) {
    last = deployed_at(row)
    for (i = split(column(row, "changed"), times, ","); i > 0; i--) {
      if (parse_date(times[i]) > last) {
        last = parse_date(times[i])
      }
    }
    return last
  }

  # When the janitor last tried to remove this revision, or 0. The label is REVISION-TIME, since an
  # upgrade copies it to the next revision.
  function tried_at(row,    parts) {
    split(label(row, "krm-teardown.dev/tried"), parts, "-")
    return parts[1] == label(row, "version") ? parts[2] + 0 : 0
  }
'
