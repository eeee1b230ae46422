exports_files([
    "flit.lua",
    "layers",
    "vm.d/bazel_test",
])

filegroup(
    name = "rig",
    srcs = [
        "common.sh",
        "vm",
    ] + glob(["vm.d/*"]),
    visibility = ["//visibility:public"],
)
