cmake_minimum_required(VERSION 3.21)
project(bank CXX)

include(FetchContent)
FetchContent_Declare(flit GIT_REPOSITORY REMOTE GIT_TAG COMMIT)
FetchContent_MakeAvailable(flit)

flit_proto_library(money SOURCES money.proto)
flit_proto_library(api SOURCES api/bank.proto DEPS money)

add_executable(bank bank.cc)
target_link_libraries(bank PRIVATE api flit::flit)
