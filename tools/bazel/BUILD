# Macros and repository rules. See defs.bzl for the ones that BUILD files use.
