versions:
- name: é
  schema:
    openAPIV3Schema:
      description: |-
        Größe: "of" a # disk

        	tab: {{ indented }}
      properties:
        "on": {}
        'it''s': []  # a comment
        # another
        size:
          description: goes on
            - over lines, http://a#b

            and further
          default: -1
          enum:
          - a
          - - "b\n\"c\
              \ d"
            - e: 'f

                g'
              h:
                - >
                  i
          title:
            below its key
      type: object
  served: 'a'
scope: Cluster
