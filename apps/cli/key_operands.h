// The KEY and VALUE operands that the key-value services' put, get and delete commands share.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "flit/apps/cli/command_line.h"

namespace flit::apps {

struct KeyOperands {
  void AddValueTo(Command& command, const std::string& name = "VALUE") {
    command.Operand(name, value, "What to store");
    command.Flag("--file", value_is_path, name + " names a file to store; - is standard input");
  }

  // What `get` prints.
  std::string AsOutput(const std::string& found) const { return is_raw ? found : found + "\n"; }

  std::string key;
  std::string value;
  bool value_is_path = false;
  bool is_raw = false;
};

// Adds a command whose first operand is a key. `Flags` derives from KeyOperands, and has an AddTo
// for the service's own flags and a Run that connects and then calls `action`.
template <typename Flags>
std::pair<Command, Flags*> AddKeyCommand(Program& program, const std::string& name,
                                         const std::string& description,
                                         typename Flags::Action action) {
  const auto flags = std::make_shared<Flags>();
  Command command = program.Add(name, description, [flags, action] { return flags->Run(action); });
  command.Operand("KEY", flags->key, "After --, this and what follows may start with a dash");
  flags->AddTo(command);
  return {command, flags.get()};
}

template <typename Flags, typename Action = typename Flags::Action>
void AddPutGetDelete(Program& program, Action put, Action get, Action remove) {
  auto [command, flags] = AddKeyCommand<Flags>(program, "put", "Store a value", put);
  flags->AddValueTo(command);
  auto [getter, getter_flags] = AddKeyCommand<Flags>(
      program, "get", "Print a key's value and a newline; status 1 if it is absent", get);
  getter.Flag("--raw", getter_flags->is_raw, "Write the value's exact bytes, with no newline");
  AddKeyCommand<Flags>(program, "delete", "Remove a key; status 1 if it is absent", remove);
}

}  // namespace flit::apps
