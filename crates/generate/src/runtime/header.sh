# The runtime of krm-teardown. It is the same for every config: what one Job does is in the
# container's `args`, as a list of `job`, `guard` and `step` lines.
#
# It needs kubectl, a POSIX shell with `local`, and busybox's tools. Upper-case variables belong to
# the Job or, with STEP_, to the current step. A function that starts with `local "$@"` takes its
# arguments as NAME=VALUE. Lists of objects are files in $HOME, with one object to a line.
#
# shellcheck disable=SC2016,SC2030,SC2031,SC2086,SC2154,SC3043
