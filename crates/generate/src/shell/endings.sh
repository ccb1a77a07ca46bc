# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# How a Job ends when a step has not done all of its work.

stop_uninstall() {
  echo 'The uninstall has stopped. Mend the cause and run it again.'
  echo "Or skip the teardown with: kubectl -n $POD_NAMESPACE create configmap $skip_switch --from-literal=reason='skipped by hand'"
  echo 'Then run the uninstall again, and delete that ConfigMap afterwards.'
  exit 1
}

leave_unfinished() {
  echo "Argo CD tries again without end. To stop that: kubectl -n $POD_NAMESPACE create configmap $skip_switch --from-literal=reason=stuck"
  echo 'The teardown has failed, and Helm does not run it again. Finish it by hand, as shown above.'
  exit 1
}

# A step that passes without having done all its work leaves the file `unfinished`.
stop_if_unfinished() {
  [ -e unfinished ] || return 0
  echo 'Teardown ended with work left undone; see the warnings above'
  exit 0
}

stop_if_unawaited() {
  [ -e unawaited ] || return 0
  echo 'Teardown done, without waiting for everything to go'
  exit 0
}

# What follows a step's failure under onError: continue.
pass_over_error() {
  #if require_absent
  [ ! -e refused ] || stop_uninstall
  #end
  echo 'warning: this step has failed; going on, as onError says'
  touch unfinished
}
