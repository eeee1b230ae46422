"""Local stand-ins for the repositories that Bazel would download for its own use."""

def _forwarders(*rules):
    return "".join(["def %s(**kwargs):\n    native.%s(**kwargs)\n\n" % (r, r) for r in rules])

def _empty_groups(*names):
    return "".join(['filegroup(name = "%s", visibility = ["//visibility:public"])\n' % n for n in names])

_STAND_INS = {
    "bazel_skylib": {"BUILD": "", "bzl_library.bzl": "def bzl_library(**kwargs):\n    pass\n"},
    "remote_coverage_tools": {"BUILD": _empty_groups("coverage_report_generator", "lcov_merger")},
    "rules_cc": {
        "cc/BUILD": "",
        "cc/defs.bzl": _forwarders("cc_binary", "cc_library", "cc_test", "cc_toolchain", "cc_toolchain_suite"),
    },
    "rules_java": {
        "java/BUILD": "",
        "java/defs.bzl": _forwarders("java_import", "java_runtime", "java_toolchain"),
    },
    "rules_python": {
        "python/BUILD": "",
        "python/defs.bzl": _forwarders("py_binary", "py_library", "py_test"),
    },
    "rules_shell": {"shell/BUILD": "", "shell/sh_test.bzl": _forwarders("sh_test")},
}

def _write_files(ctx):
    for path, text in ctx.attr.files.items():
        ctx.file(path, text, executable = False)

_stand_in = repository_rule(_write_files, attrs = {"files": attr.string_dict()})

def offline_repositories():
    for name, files in _STAND_INS.items():
        _stand_in(name = name, files = files)
