# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# Deleting objects of any kind.

delete_and_wait() { action=delete; repeat find_objects delete_rows; }
