"""Tests that run in the guests of tools/vm. They are tagged "vm": see --config=vm in .bazelrc."""

load(":defs.bzl", "flit_vm_program")

def _quote(word):
    return "'%s'" % word.replace("'", "'\\''")

def flit_vm_test(name, program = None, vm_options = [], args = [], data = [], tags = [], timeout = "moderate", **kwargs):
    """Runs a GoogleTest program as root in a guest.

    Args:
      name: the test's name.
      program: a flit_vm_program or flit_test. Without it, one is built from `srcs` and `deps`.
      vm_options: for tools/vm, a word each, such as ["--peer", "$(rootpath :server) --listen"].
        @TMP@ stands for a directory on the host that is empty at each run.
      args: for the program, a word each.
      data: what else the guests run or read.
      tags: beside "vm".
      timeout: as for any test. It must do for an emulated processor.
      **kwargs: for the program that is built.
    """
    if program == None:
        program = ":%s_program" % name
        flit_vm_program(name = program[1:], **kwargs)
    elif kwargs:
        fail("%s has a program, so it takes no %s" % (name, ", ".join(kwargs.keys())))
    native.sh_test(
        name = name,
        srcs = ["//tools:vm.d/bazel_test"],
        args = [_quote(word) for word in vm_options + ["--", "$(rootpath %s)" % program] + args],
        data = [program, "//tools:rig"] + data,
        # A guest has two processors, but most tests keep only one busy.
        tags = ["vm", "cpu:2" if "--peer" in vm_options else "cpu:1"] + tags,
        timeout = timeout,
    )
