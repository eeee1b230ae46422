#!/bin/bash
# shellcheck disable=SC2046
set -e
protoc --flit_out=messages:. money.proto api/bank.proto
g++ -std=c++20 -I. -o bank bank.cc money.pb.cc api/bank.pb.cc $(pkg-config --cflags --libs flit-protobuf)
