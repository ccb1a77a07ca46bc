# Turns the output of `render` into expected.txt: without the runtime, and without the hash of it in each Job's name.
/^          # The runtime of krm-teardown\./,/^        - krm-teardown$/c\
          RUNTIME\
        - krm-teardown
s/-delete-[0-9a-f]\{8\}/-delete-HASH/
