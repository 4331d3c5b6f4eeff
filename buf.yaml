version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
    - COMMENT_SERVICE
    - COMMENT_RPC
    - COMMENT_ENUM
  except:
    # An enum's value is written as the word that JSON, manifests and the command line show.
    - ENUM_VALUE_PREFIX
    - ENUM_VALUE_UPPER_SNAKE_CASE
  enum_zero_value_suffix: _unspecified
breaking:
  use:
    # Names count in stored records too: they are in keys, in fingerprints and in JSON files on nodes.
    - PACKAGE
