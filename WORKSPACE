workspace(name = "flit")

load("//tools/bazel:offline.bzl", "offline_repositories")
load("//tools/bazel:system.bzl", "flit_system_repository")

offline_repositories()

flit_system_repository(name = "flit_system")
