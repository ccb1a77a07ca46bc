# --- The start

set -fu
exec 2>&1
cd "$HOME" || exit
export LC_ALL=C
# kubectl collects its garbage seldom, for speed, but soon enough to stay within the pod's memory.
export GOGC=400 GOMEMLIMIT=128MiB
# It makes one call at a time, for which more threads and HTTP/2 only cost time.
export GOMAXPROCS=1 DISABLE_HTTP2=1

# A hook's Job passes its step list. The janitor passes its commands, and their functions.
if [ $# = 1 ]; then
  run_job "$1"
else
  eval "$2"
  eval "$1"
fi
