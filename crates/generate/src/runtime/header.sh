# The runtime of krm-teardown. It is the same for every config: what one Job does is in the
# container's `args`, as a list of `job`, `guard` and `step` lines.
#
# It needs kubectl, a POSIX shell with `local`, and busybox's tools. Upper-case variables belong to
# the Job or, with STEP_, to the current step. A function that starts with `local "$@"` takes its
# arguments as NAME=VALUE. Lists of objects are files, with one object, or row, to a line.
#
# Each step works in an empty folder. These of its files are shared among functions:
#
#   selected       what the step's selection has found
#   to-change      those of them that the step has still to delete or patch
#   spared         those that it leaves alone, each with the reason
#   in-use         those that it deletes only once they are no longer in use
#   awaited        objects that it only waits for
#   attempted      the objects of the last change
#   answer         what the last call of kubectl printed, and `errors` its messages
#   changed        what this round's changes printed, and `change-error` why one failed
#   outdated       exists if an outage has delayed this round's listing
#   not-awaited    exists if the step has left something to go by itself
#   left-undone    exists if it has left something that it could not judge
#
# These files in $HOME last as long as the Job:
#
#   markers        the marker ConfigMaps
#   job            this Job
#   sample         an object that shows how the applier marks the release's objects
#   going          the uids of selected objects that Helm's own uninstall would remove
#   checked        the paths that the cluster's schema is known to have
#   outcome        the log's last lines
#   causes         what has gone wrong, for the Job's Event
#   forced         some objects whose finalizers a step has removed at its timeout, if any
#
# shellcheck disable=SC2016,SC2030,SC2031,SC2086,SC2154,SC3043
