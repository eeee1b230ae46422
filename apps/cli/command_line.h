// Declares a program's subcommands and flags, and parses its command line.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "flit/transport/time.h"

// CLI11 takes many seconds to compile, so only command_line.cc includes it.
namespace CLI {
class App;
}

namespace flit::apps {

// The flags of one subcommand. Each stores into a variable that must live until Program::Main
// returns, and whose value at the time of the call is shown in --help as the default.
class Command {
 public:
  using Store = std::function<absl::Status(std::string_view)>;

  void Flag(const std::string& name, bool& value, const std::string& help);
  void Text(const std::string& name, const std::string& placeholder, std::string& value,
            const std::string& help);
  void Choice(const std::string& name, std::string& value, const std::vector<std::string>& choices,
              const std::string& help);
  void Address(const std::string& name, std::string& value, const std::string& help);
  void Size(const std::string& name, uint64_t& value, uint64_t most, const std::string& help);
  // A size of at least `least` bytes that may be left out.
  void OptionalSize(const std::string& name, std::optional<uint64_t>& value, uint64_t least,
                    const std::string& help);
  // A default below `least` stands for "not given".
  void Count(const std::string& name, uint64_t& value, uint64_t least, uint64_t most,
             const std::string& help);
  void Time(const std::string& name, Duration& value, Duration least, const std::string& help);
  void Probability(const std::string& name, double& value, const std::string& help);

  // A word that must be given, without a flag before it. After "--" it may start with a dash.
  void Operand(const std::string& name, std::string& value, const std::string& help);
  void OptionalOperand(const std::string& name, std::string& value, const std::string& help);

  // Any other kind of value. An error from `store` is a usage error.
  void Option(const std::string& name, const std::string& placeholder,
              const std::string& shown_default, const std::string& help, Store store);

  // The same for one that may be given many times. `store` gets each value, in order.
  void Repeatable(const std::string& name, const std::string& placeholder, const std::string& help,
                  Store store);

  // Refuses a command line that lacks it.
  void Require(const std::string& name);
  // Refuses a command line that has both.
  void Exclusive(const std::string& first, const std::string& second);

 private:
  friend class Program;

  explicit Command(CLI::App* app) : app_(app) {}

  CLI::App* app_;
};

// A program with subcommands, --help and --version.
class Program {
 public:
  Program(const std::string& name, const std::string& description);
  ~Program();

  // After this, a subcommand whose name is "`name` word" is typed as those two words.
  void AddGroup(const std::string& name, const std::string& description);

  // `run` is called if the command line names this subcommand, once its flags are stored.
  Command Add(const std::string& name, const std::string& description,
              std::function<absl::Status()> run);
  // The same, for a `run` that takes its flags as a struct. The program makes and owns the struct.
  template <typename Flags>
  auto Add(const std::string& name, const std::string& description, absl::Status (*run)(Flags)) {
    const auto flags = std::make_shared<std::remove_cvref_t<Flags>>();
    return std::pair(Add(name, description, [flags, run] { return run(*flags); }), flags.get());
  }

  // In place of Add, for a program that does one thing, and so has flags but no subcommands.
  Command AddOnly(std::function<absl::Status()> run);

  // Returns the exit status. Any error has been printed by then, as one line on stderr.
  int Main(int argc, const char* const* argv);

 private:
  struct Subcommand {
    CLI::App* app;
    std::function<absl::Status()> run;
  };

  absl::Status ParseAndRun(int argc, const char* const* argv);

  std::unique_ptr<CLI::App> app_;
  std::vector<Subcommand> subcommands_;
};

}  // namespace flit::apps
