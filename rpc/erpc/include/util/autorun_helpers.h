// URIs, and the process file that eRPC's benchmarks take theirs from. Bad input throws
// std::runtime_error.
#pragma once

#include <fstream>

#include "erpc/basics.h"

namespace erpc {

// A delimiter at the very end starts no further piece.
std::vector<std::string> split(const std::string& input, char delimiter);

// Lines count from 0.
std::string get_line_n(const std::string& filename, size_t n);

// "host:port"
bool is_valid_uri(const std::string& uri);
void split_uri(const std::string& uri, std::string& hostname, uint16_t& udp_port);
std::string extract_hostname_from_uri(const std::string& uri);
uint16_t extract_udp_port_from_uri(const std::string& uri);

// Line i of the process file is "host port numa_node" for process i. The file is
// $FLIT_ERPC_PROCESS_FILE, or else ../eRPC/scripts/autorun_process_file.
bool is_valid_process_line(const std::string& line);
std::string get_hostname_for_process(size_t process_i);
std::string get_udp_port_for_process(size_t process_i);
std::string get_uri_for_process(size_t process_i);

}  // namespace erpc
