#include "flit/apps/cli/command_line.h"

#include <fcntl.h>
#include <unistd.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "flit/apps/cli/server_output.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/support/errors.h"
#include "flit/transport/address.h"
#include "flit/version.h"

namespace flit::apps {
namespace {

absl::Status Refuse(std::string_view text, const std::string& why) {
  return absl::InvalidArgumentError(absl::StrCat("'", std::string(text), "' ", why));
}

// It stores the words as they were given. In those that CLI11 passes on, "{}" has a special
// meaning.
CLI::Option* AddOption(CLI::App* app, const std::string& name, const std::string& help,
                       Command::Store store, bool only_last) {
  const auto option = std::make_shared<CLI::Option*>();
  const auto callback = [name, option, only_last, store = std::move(store)](const CLI::results_t&) {
    const std::span<const std::string> values = (*option)->results();
    for (const std::string& value : only_last ? values.last(1) : values) {
      const absl::Status status = store(value);
      if (!status.ok()) throw CLI::ValidationError(name, std::string(status.message()));
    }
    return true;
  };
  *option = app->add_option(name, CLI::callback_t(callback), help);
  return (*option)->multi_option_policy(only_last ? CLI::MultiOptionPolicy::TakeLast
                                                  : CLI::MultiOptionPolicy::TakeAll);
}

// Opens /dev/null on any closed standard stream. Otherwise the next file or socket would take its
// number, and get the program's output. Each is opened in the wrong direction, so using it still
// fails.
void FillClosedStandardStreams() {
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(number, F_GETFD) < 0) open("/dev/null", number == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

}  // namespace

void Command::Flag(const std::string& name, bool& value, const std::string& help) {
  app_->add_flag_callback(name, [&value] { value = true; }, help)->disable_flag_override();
}

void Command::Text(const std::string& name, const std::string& placeholder, std::string& value,
                   const std::string& help) {
  Option(name, placeholder, value, help, [&value](std::string_view text) {
    value = text;
    return absl::OkStatus();
  });
}

void Command::Choice(const std::string& name, std::string& value,
                     const std::vector<std::string>& choices, const std::string& help) {
  Option(name, absl::StrJoin(choices, "|"), value, help, [&value, choices](std::string_view text) {
    if (std::ranges::find(choices, text) == choices.end()) {
      return Refuse(text, absl::StrCat("is not one of ", absl::StrJoin(choices, ", ")));
    }
    value = text;
    return absl::OkStatus();
  });
}

void Command::Address(const std::string& name, std::string& value, const std::string& help) {
  Option(name, "HOST:PORT", value, help, [&value](std::string_view text) {
    value = text;
    return internal::ParseHostPort(text).status();
  });
}

void Command::Size(const std::string& name, uint64_t& value, uint64_t most,
                   const std::string& help) {
  Option(name, "SIZE", FormatSize(value), help, [&value, most](std::string_view text) {
    const absl::StatusOr<uint64_t> size = ParseSize(text);
    if (!size.ok()) return size.status();
    if (*size > most) return Refuse(text, absl::StrCat("is over the limit of ", FormatSize(most)));
    value = *size;
    return absl::OkStatus();
  });
}

void Command::OptionalSize(const std::string& name, std::optional<uint64_t>& value, uint64_t least,
                           const std::string& help) {
  Option(name, "SIZE", "", help, [&value, least](std::string_view text) {
    const absl::StatusOr<uint64_t> size = ParseSize(text);
    if (!size.ok()) return size.status();
    if (*size < least)
      return absl::InvalidArgumentError(absl::StrCat("it must be more than ", least - 1));
    value = *size;
    return absl::OkStatus();
  });
}

void Command::Count(const std::string& name, uint64_t& value, uint64_t least, uint64_t most,
                    const std::string& help) {
  const std::string shown = value < least ? "" : absl::StrCat(value);
  Option(name, "N", shown, help, [&value, least, most](std::string_view text) {
    const absl::StatusOr<uint64_t> count = ParseCount(text);
    if (!count.ok()) return count.status();
    if (*count < least) return Refuse(text, absl::StrCat("is less than ", least));
    if (*count > most) return Refuse(text, absl::StrCat("is over the limit of ", most));
    value = *count;
    return absl::OkStatus();
  });
}

void Command::Time(const std::string& name, Duration& value, Duration least,
                   const std::string& help) {
  Option(name, "TIME", FormatTime(value), help, [&value, least](std::string_view text) {
    const absl::StatusOr<Duration> time = ParseTime(text);
    if (!time.ok()) return time.status();
    if (*time < least) return Refuse(text, absl::StrCat("is less than ", FormatTime(least)));
    value = *time;
    return absl::OkStatus();
  });
}

void Command::Probability(const std::string& name, double& value, const std::string& help) {
  Option(name, "P", absl::StrCat(value), help, [&value](std::string_view text) {
    const absl::StatusOr<double> probability = ParseProbability(text);
    if (probability.ok()) value = *probability;
    return probability.status();
  });
}

void Command::Option(const std::string& name, const std::string& placeholder,
                     const std::string& shown_default, const std::string& help, Store store) {
  AddOption(app_, name, help, std::move(store), /*only_last=*/true)
      ->type_name(placeholder)
      ->default_str(shown_default);
}

void Command::Repeatable(const std::string& name, const std::string& placeholder,
                         const std::string& help, Store store) {
  AddOption(app_, name, help, std::move(store), /*only_last=*/false)->type_name(placeholder);
}

void Command::Require(const std::string& name) {
  app_->get_option(name)->required()->default_str("");
}

void Command::Operand(const std::string& name, std::string& value, const std::string& help) {
  OptionalOperand(name, value, help);
  app_->get_option(name)->required();
}

void Command::OptionalOperand(const std::string& name, std::string& value,
                              const std::string& help) {
  app_->add_option(name, value, help)->type_name("");
}

void Command::Exclusive(const std::string& first, const std::string& second) {
  app_->get_option(first)->excludes(app_->get_option(second));
}

Program::Program(const std::string& name, const std::string& description)
    : app_(std::make_unique<CLI::App>(description, name)) {
  app_->set_version_flag("--version", absl::StrCat(name, " ", kVersion));
  app_->require_subcommand(0, 1);
  app_->get_formatter()->column_width(34);
}

Program::~Program() = default;

void Program::AddGroup(const std::string& name, const std::string& description) {
  app_->add_subcommand(name, description)
      ->require_subcommand(0, 1)
      ->set_version_flag("--version", absl::StrCat(app_->get_name(), " ", kVersion));
}

Command Program::Add(const std::string& name, const std::string& description,
                     std::function<absl::Status()> run) {
  const size_t space = name.find(' ');
  CLI::App* const app = space == std::string::npos
                            ? app_->add_subcommand(name, description)
                            : app_->get_subcommand(name.substr(0, space))
                                  ->add_subcommand(name.substr(space + 1), description);
  app->set_version_flag("--version", absl::StrCat(app_->get_name(), " ", kVersion));
  subcommands_.push_back({app, std::move(run)});
  return Command(app);
}

Command Program::AddOnly(std::function<absl::Status()> run) {
  subcommands_.push_back({app_.get(), std::move(run)});
  return Command(app_.get());
}

int Program::Main(int argc, const char* const* argv) {
  FillClosedStandardStreams();
  absl::Status status = ParseAndRun(argc, argv);
  status.Update(FinishStandardOutput());
  if (!status.ok()) {
    PrintNote(
        absl::StrCat(IsPlainFailure(status) ? "" : app_->get_name() + ": ", status.message()));
  }
  FinishStandardError();
  return ExitStatus(status);
}

absl::Status Program::ParseAndRun(int argc, const char* const* argv) {
  // CLI11 would take it for the end of the subcommand, and drop it.
  for (int i = 1; i < argc && std::string_view(argv[i]) != "--"; ++i) {
    if (std::string_view(argv[i]) == "++") return UsageError("put '--' before the word '++'");
  }
  try {
    app_->parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    app_->exit(help_or_version);
    return absl::OkStatus();
  } catch (const CLI::ParseError& error) {
    return UsageError(absl::StrCat(error.what(), " (see --help)"));
  }
  for (const Subcommand& subcommand : subcommands_) {
    if (subcommand.app->parsed()) return subcommand.run();
  }
  const std::vector<CLI::App*> groups = app_->get_subcommands();
  std::vector<std::string> names;
  for (const CLI::App* choice :
       (groups.empty() ? app_.get() : groups[0])->get_subcommands([](CLI::App*) { return true; }))
    names.push_back(choice->get_name());
  return UsageError(
      absl::StrCat("name a subcommand: ", absl::StrJoin(names, ", "), " (see --help)"));
}

}  // namespace flit::apps
