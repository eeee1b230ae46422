cmake_minimum_required(VERSION 3.16)
project(bank CXX)

find_package(flit 0.2 REQUIRED COMPONENTS protobuf)

flit_proto_library(money SOURCES money.proto)
flit_proto_library(api SOURCES api/bank.proto DEPS money)

add_executable(bank bank.cc)
target_link_libraries(bank PRIVATE api flit::flit)
