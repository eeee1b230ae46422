# Added to the project that fetches Flit: the typed services' own tests, and every other target.
set(root "${flit_SOURCE_DIR}")
find_package(GTest REQUIRED)

file(GLOB protos "${root}/tests/rpc/protobuf/*.proto" "${root}/tests/rpc/protobuf/*/*.proto"
  "${root}/tests/outside/newest/*.proto" "${root}/apps/schema/inspection.proto")
flit_proto_library(protos SOURCES ${protos} ROOT "${root}")

file(GLOB tests "${root}/tests/rpc/protobuf/*_test.cc" "${root}/tests/outside/newest/*_test.cc")
list(FILTER tests EXCLUDE REGEX programs_test)
add_executable(typed_test ${tests} "${root}/tests/rpc/pattern.cc")
file(CREATE_LINK "${root}" "${PROJECT_BINARY_DIR}/flit" SYMBOLIC)
target_include_directories(typed_test PRIVATE "${root}" "${PROJECT_BINARY_DIR}")
target_link_libraries(typed_test PRIVATE protos flit::security GTest::gmock_main)
set_target_properties(typed_test PROPERTIES UNITY_BUILD ON)

add_executable(erpc erpc.cc)
target_link_libraries(erpc PRIVATE flit::erpc-dpdk flit::erpc-verbs flit::erpc-security)

# Nothing in the remaining libraries may be left undefined.
add_library(whole SHARED "${root}/tests/rpc/pattern.cc")
target_include_directories(whole PRIVATE "${PROJECT_BINARY_DIR}")
target_link_libraries(whole PRIVATE -Wl,--no-undefined,--whole-archive
  flit::http flit::sim flit::pm-rdma flit::pm -Wl,--no-whole-archive)
