# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# Waiting for objects that something else removes.

wait_absent() { action=await; repeat find_awaited :; }
find_awaited() { find_objects; awaited=$rows rows='' answer=''; }
