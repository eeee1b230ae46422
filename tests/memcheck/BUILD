# The sanitizers see only Clang's code, so Valgrind watches what GCC makes of coroutines.

[sh_test(
    name = name,
    srcs = ["run"],
    args = ["$(rootpath %s)" % program],
    data = [program],
    tags = ["memcheck"],
) for name, program in {
    "coroutine_test": "//tests/sim:coroutine_test",
    "pm_test": "//tests/pm:stories_test",
}.items()]
