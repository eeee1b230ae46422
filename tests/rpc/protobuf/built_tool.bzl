"""Gives a test the build's own copy of a tool, which saves compiling a second one."""

def _impl(ctx):
    copy = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = copy, target_file = ctx.executable.tool, is_executable = True)
    return [DefaultInfo(files = depset([copy]), runfiles = ctx.runfiles([copy]))]

built_tool = rule(
    implementation = _impl,
    attrs = {"tool": attr.label(executable = True, cfg = "exec")},
)
