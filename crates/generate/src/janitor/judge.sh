# shellcheck shell=sh disable=SC2154
# The janitor: which releases have expired.

# Reads rules, HelmReleases and revisions. Prints each release's name, revision, status, owner, age, rule and outcome,
# the time of the janitor's last try at it, and its namespace.
judge() {
  awk -F '\t' -v OFS='\t' -v now="$now" -v ns="$ns" '
    function has(json, key) { return index(json, "\"" key "\":\"") }
    function get(json, key) {
      if (!has(json, key)) return ""
      json = substr(json, has(json, key) + length(key) + 4)
      return substr(json, 1, index(json, "\"") - 1)
    }
    # Seconds since 1970 of a UTC date, or a date and time. -1 for anything else.
    function epoch(text,  t, year, leap) {
      if (text !~ /^[0-9][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9](T[0-2][0-9]:[0-5][0-9](:[0-5][0-9]Z)?)?$/) return -1
      split(text, t, /[-T:Z]/)
      leap = t[1] % 4 == 0 && (t[1] % 100 != 0 || t[1] % 400 == 0)
      if (t[1] + 0 < 1970 || t[2] + 0 < 1 || t[2] + 0 > 12 || t[3] + 0 < 1 || t[4] + 0 > 23) return -1
      if (t[3] + 0 > 28 + substr("303232332323", t[2] + 0, 1) + (t[2] + 0 == 2 && leap)) return -1
      year = t[1] - (t[2] + 0 <= 2)
      year = 365 * year + int(year / 4) - int(year / 100) + int(year / 400)
      return (year + int((153 * ((t[2] + 9) % 12) + 2) / 5) + t[3] - 719469) * 86400 + t[4] * 3600 + t[5] * 60 + t[6]
    }
    function seconds(ttl,  unit) {
      split("1 60 3600 86400 604800", unit, " ")
      return ttl ~ /^[0-9]+[smhdw]$/ && length(ttl) <= 10 ? substr(ttl, 1, length(ttl) - 1) * unit[index("smhdw", substr(ttl, length(ttl)))] : -1
    }
    function span(s) { return s >= 172800 ? int(s / 86400) "d" : s >= 7200 ? int(s / 3600) "h" : s >= 120 ? int(s / 60) "m" : s "s" }
    function has_name(patterns, name) {
      gsub(/[.]/, "[.]", patterns); gsub(/[*]/, ".*", patterns); gsub(/[?]/, ".", patterns); gsub(/,/, "|", patterns)
      return patterns == "" || name ~ ("^(" patterns ")$")
    }
    function has_labels(terms, labels,  term, i, key, negated, holds) {
      for (i = split(terms, term, ","); i > 0; i--) {
        negated = sub(/!/, "", term[i]); key = term[i]
        holds = !sub(/=.*/, "", key) || index("|" substr(term[i], length(key) + 2) "|", "|" get(labels, key) "|")
        if ((holds && has(labels, key)) == negated) return 0
      }
      return 1
    }
    # Flux cuts a name that is too long for Helm, and ends it with a hash.
    function shortened(name,  command, hash) {
      if (length(name) <= 53 || name !~ /^[a-z0-9.-]+$/) return name
      command = "printf %s " name " | sha256sum"; command | getline hash; close(command)
      return substr(name, 1, 40) "-" substr(hash, 1, 12)
    }
    # Sets `rule`, and gives the time at which the release expires: -1 for a bad value, and "" for never.
    function expiry(name, marks,  ttl, date, i) {
      if (!has(marks, "janitor/ttl") && !has(marks, "janitor/expires")) {
        for (i = 1; i <= rules && !(has_name(names[i], name) && has_labels(terms[i], labels[name])); i++) continue
        rule = i > rules ? "none" : i ": " names[i] (names[i] != "" && terms[i] != "" ? " " : "") terms[i] " ttl " ttls[i]
        return i > rules || ttls[i] == "forever" ? "" : deployed[name] + seconds(ttls[i])
      }
      ttl = get(marks, "janitor/ttl"); date = get(marks, "janitor/expires")
      rule = has(marks, "janitor/ttl") ? "janitor/ttl=" ttl : ""
      if (has(marks, "janitor/expires")) rule = rule (rule == "" ? "" : " ") "janitor/expires=" date
      if (ttl == "forever") return ""
      if ((has(marks, "janitor/ttl") && seconds(ttl) < 0) || (has(marks, "janitor/expires") && epoch(date) < 0)) return -1
      return date == "" || (ttl != "" && deployed[name] + seconds(ttl) < epoch(date)) ? deployed[name] + seconds(ttl) : epoch(date)
    }
    # When the janitor last tried to remove this revision, or 0. An upgrade copies the label to the next revision.
    function tried(name,  parts) {
      split(get(labels[name], "krm-teardown.dev/tried"), parts, "-")
      return parts[1] == revision[name] ? parts[2] + 0 : 0
    }
    # Helm leaves a status as it is when it is killed, so after an hour an operation counts as abandoned.
    function is_busy(name, status, expired_at) {
      if (status ~ /^pending/) return now - deployed[name] < 3600 || now - expired_at < 3600
      return status == "uninstalling" && !tried(name) && now - touched[name] < 3600
    }
    function outcome(name, status,  own, at) {
      own = has(labels[name], "janitor/ttl") || has(labels[name], "janitor/expires")
      at = expiry(name, own ? labels[name] : notes[name])
      if (at == "") return rule == "none" ? "kept: nothing marks it" : "kept: exempt"
      if (at < 0 || deployed[name] < 0) return "kept: the value is not valid"
      if (at > now + 0) return "kept: expires in " span(at - now)
      if (status == "uninstalled") return "left: it is uninstalled, and its history is kept"
      if (name in deleting || is_busy(name, status, at)) return "left for the next run: an operation is under way"
      if (name in renamed) return "left for the next run: its HelmRelease is renaming it"
      if (claimants[name] > 1) return "left: several HelmReleases name it"
      return name in suspended ? "left: its HelmRelease " owner[name] " is suspended" : "expired"
    }
    $1 == "rule" { rules++; names[rules] = $2; terms[rules] = $3; ttls[rules] = $4 }
    $1 == "owner" && $7 == "" && ($8 != "" ? $8 : $10 != "" ? $10 : $2) == ns {
      name = shortened($12 != "" ? $12 : $11 != "" ? $11 "-" $3 : $3)
      if ($9 != "" && $9 != name) { name = $9; renamed[name] = 1 }
      owner[name] = $2 "/" $3; notes[name] = $5; claimants[name]++
      if ($4 != "") deleting[name] = 1
      if ($6 == "true") suspended[name] = 1
    }
    $1 == "release" && get($3, "name") ~ /^[a-z0-9]/ && get($3, "version") + 0 > revision[get($3, "name")] + 0 {
      name = get($3, "name"); revision[name] = get($3, "version"); labels[name] = $3; deployed[name] = epoch($2)
      touched[name] = deployed[name]
      for (i = split($4, times, " "); i > 0; i--) if (epoch(times[i]) > touched[name]) touched[name] = epoch(times[i])
    }
    END {
      for (name in labels) {
        status = get(labels[name], "status"); result = outcome(name, status); age = now - deployed[name]
        print name, revision[name], status == "" ? "-" : status, name in owner ? owner[name] : "-", span(age < 0 ? 0 : age), rule, result, tried(name), ns
      }
    }'
}
