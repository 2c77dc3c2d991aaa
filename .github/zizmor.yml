rules:
  unpinned-uses:
    config:
      policies:
        # Actions are named by their major version tag.
        "*": ref-pin
