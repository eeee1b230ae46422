sh_test(
    name = "calls_test",
    size = "small",
    srcs = ["check"],
    data = ["calls.pml"],
    tags = ["unsanitized"],
)
