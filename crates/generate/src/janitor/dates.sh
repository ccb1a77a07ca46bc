# --- The judge: dates and lengths of time, all in seconds

AWK_DATES='
  # Takes 2027-03-01, 2027-03-01T12:00 or 2027-03-01T12:00:00Z, in UTC. Gives -1 for anything else.
  function parse_date(text,    date, time, part, year, month, day, hour) {
    date = "[0-9][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9]"
    time = "T[0-2][0-9]:[0-5][0-9](:[0-5][0-9]Z)?"
    if (text !~ ("^" date "(" time ")?$")) {
      return -1
    }
    split(text, part, /[-T:Z]/)
    year = part[1] + 0
    month = part[2] + 0
    day = part[3] + 0
    hour = part[4] + 0
    if (year < 1970 || month < 1 || month > 12 || hour > 23) {
      return -1
    }
    if (day < 1 || day > days_in_month(year, month)) {
      return -1
    }
    return days_since_1970(year, month, day) * 86400 + hour * 3600 + part[5] * 60 + part[6]
  }

  function days_in_month(year, month) {
    if (month == 2) {
      return 28 + leap_years_until(year) - leap_years_until(year - 1)
    }
    return (month == 4 || month == 6 || month == 9 || month == 11) ? 30 : 31
  }

  function leap_years_until(year) {
    return int(year / 4) - int(year / 100) + int(year / 400)
  }

  function days_since_1970(year, month, day,    days, earlier) {
    days = 365 * (year - 1970) + leap_years_until(year - 1) - leap_years_until(1969)
    for (earlier = 1; earlier < month; earlier++) {
      days += days_in_month(year, earlier)
    }
    return days + day - 1
  }

  # Takes up to nine digits and a unit. Gives -1 for anything else.
  function parse_ttl(text,    digits, unit_seconds) {
    digits = length(text) - 1
    if (text !~ /^[0-9]+[smhdw]$/ || digits > 9) {
      return -1
    }
    split("1 60 3600 86400 604800", unit_seconds, " ")
    return decimal(substr(text, 1, digits)) * unit_seconds[index("smhdw", substr(text, digits + 1))]
  }

  # Some builds of awk read a number with a leading zero as octal.
  function decimal(digits) {
    sub(/^0+/, "", digits)
    return digits + 0
  }

  # In the largest unit of which there are at least two.
  function as_span(seconds) {
    if (seconds >= 2 * 86400) {
      return int(seconds / 86400) "d"
    }
    if (seconds >= 2 * 3600) {
      return int(seconds / 3600) "h"
    }
    if (seconds >= 2 * 60) {
      return int(seconds / 60) "m"
    }
    return seconds "s"
  }
'
