# --- The judge: when a release expires

AWK_RULES='
  # Gives a time, "never", or -1 for an invalid value. Sets `reason` to what has decided.
  function expiry(name, row, helm_release) {
    if (has_marks(row)) {
      return expiry_by_marks(row, deployed_at(row))
    }
    if (has_marks(helm_release)) {
      return expiry_by_marks(helm_release, deployed_at(row))
    }
    return expiry_by_rules(name, row)
  }

  function has_marks(row) {
    return has_column(row, "mark:janitor/ttl") || has_column(row, "mark:janitor/expires")
  }

  function expiry_by_marks(row, deployed,    ttl, date, by_ttl, by_date) {
    ttl = column(row, "mark:janitor/ttl")
    date = column(row, "mark:janitor/expires")
    reason = joined(shown_mark(row, "janitor/ttl"), shown_mark(row, "janitor/expires"))
    if (ttl == "forever") {
      return "never"
    }
    by_ttl = parse_ttl(ttl) < 0 ? -1 : deployed + parse_ttl(ttl)
    by_date = parse_date(date)
    if (!has_column(row, "mark:janitor/expires")) {
      return by_ttl
    }
    if (!has_column(row, "mark:janitor/ttl")) {
      return by_date
    }
    # The earlier time counts. If either value is invalid, this is -1.
    return by_ttl < by_date ? by_ttl : by_date
  }

  function shown_mark(row, key) {
    return has_column(row, "mark:" key) ? key "=" column(row, "mark:" key) : ""
  }

  function expiry_by_rules(name, row,    i, names, terms, ttl) {
    for (i = 1; i <= rule_count; i++) {
      names = column(rules[i], "names")
      terms = column(rules[i], "labels")
      ttl = column(rules[i], "ttl")
      if (matches_names(name, names) && matches_terms(row, terms)) {
        reason = i ": " joined(names, terms) " ttl " ttl
        return ttl == "forever" ? "never" : deployed_at(row) + parse_ttl(ttl)
      }
    }
    reason = "none"
    return "never"
  }

  # The patterns have commas between them. Without any pattern, every name matches.
  function matches_names(name, patterns) {
    gsub(/[.]/, "[.]", patterns)
    gsub(/[*]/, ".*", patterns)
    gsub(/[?]/, ".", patterns)
    gsub(/,/, "|", patterns)
    return patterns == "" || name ~ ("^(" patterns ")$")
  }

  function matches_terms(row, terms,    term, i) {
    for (i = split(terms, term, ","); i > 0; i--) {
      if (!matches_term(row, term[i])) {
        return 0
      }
    }
    return 1
  }

  # A term is KEY or KEY=VALUE|VALUE, or the opposite of one: !KEY or KEY!=VALUE|VALUE.
  function matches_term(row, term,    is_negated, part, has_values, holds) {
    is_negated = sub(/!/, "", term)
    has_values = index(term, "=") > 0
    split(term, part, "=")
    holds = has_column(row, "label:" part[1])
    if (holds && has_values) {
      holds = index("|" part[2] "|", "|" label(row, part[1]) "|") > 0
    }
    return is_negated ? !holds : holds
  }
'
