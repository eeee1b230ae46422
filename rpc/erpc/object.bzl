"""Packs libraries into one object file, for programs that are built without Bazel."""

load("//tools/bazel:archives.bzl", "archives_of")

def _linked_object(ctx):
    archives = archives_of(ctx.attr.deps)

    # Not an archive: a linker would leave out the device starters, which nothing refers to.
    ctx.actions.run_shell(
        command = 'ld -r --whole-archive -o "$@"',
        arguments = [ctx.outputs.object.path] + [archive.path for archive in archives],
        inputs = archives,
        outputs = [ctx.outputs.object],
        use_default_shell_env = True,
    )

linked_object = rule(
    implementation = _linked_object,
    attrs = {"deps": attr.label_list(providers = [CcInfo])},
    outputs = {"object": "%{name}.o"},
)
