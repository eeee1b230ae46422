#include "flit/rpc/protobuf/plugin/names.h"

#include <google/protobuf/compiler/cpp/names.h>
#include <google/protobuf/descriptor.pb.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace flit::plugin {
namespace {

namespace pb = google::protobuf;
using Names = std::set<std::string>;

constexpr char kKeywords[] =
    " NULL alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char "
    "char16_t char32_t char8_t class co_await co_return co_yield compl concept const const_cast "
    "consteval constexpr constinit continue decltype default delete do double dynamic_cast else "
    "enum explicit export extern false float for friend goto if inline int long mutable "
    "namespace new noexcept not not_eq nullptr operator or or_eq private protected public "
    "register reinterpret_cast requires return short signed sizeof static static_assert "
    "static_cast struct switch template this thread_local throw true try typedef typeid "
    "typename union unsigned using virtual void volatile wchar_t while xor xor_eq ";

bool IsKeyword(const std::string& word) { return absl::StrContains(kKeywords, " " + word + " "); }

// What generated code declares, and the standard macros that look most like names.
Names Reserved() {
  return {"Client",     "Service", "Placement", "Register", "FlitLink", "FlitDone", "FlitMethods",
          "flit_link_", "EOF",     "errno",     "offsetof", "stdin",    "stdout",   "stderr"};
}

std::vector<std::string> Claim(std::vector<std::string> names, Names taken,
                               const std::vector<std::string>& suffixes) {
  // Shortest first, so that of Foo and FooAsync it is Foo that keeps its name. Those that must
  // change anyway go last, so that they displace no other.
  std::map<std::tuple<bool, size_t, std::string>, std::string*> in_turn;
  for (std::string& name : names) {
    in_turn[{IsKeyword(name) || taken.contains(name), name.size(), name}] = &name;
  }
  for (const auto& turn : in_turn) {
    std::string& name = *turn.second;
    const auto is_taken = [&](const std::string& suffix) { return taken.contains(name + suffix); };
    while (IsKeyword(name) || std::ranges::any_of(suffixes, is_taken)) name += '_';
    for (const std::string& suffix : suffixes) taken.insert(name + suffix);
  }
  return names;
}

// Nested types count, because Outer.Inner is the class Outer_Inner.
void AddClasses(const pb::Descriptor& message, Names& names) {
  names.insert(pb::compiler::cpp::ClassName(&message));
  for (int i = 0; i < message.enum_type_count(); ++i) {
    names.insert(pb::compiler::cpp::ClassName(message.enum_type(i)));
  }
  for (int i = 0; i < message.nested_type_count(); ++i) AddClasses(*message.nested_type(i), names);
}

void AddClassesInPackage(const pb::FileDescriptor& file, std::string_view package,
                         std::set<const pb::FileDescriptor*>& seen, Names& names) {
  if (!seen.insert(&file).second) return;
  for (int i = 0; i < file.dependency_count(); ++i) {
    AddClassesInPackage(*file.dependency(i), package, seen, names);
  }
  if (file.package() != package) return;
  for (int i = 0; i < file.message_type_count(); ++i) AddClasses(*file.message_type(i), names);
  for (int i = 0; i < file.enum_type_count(); ++i) {
    names.insert(pb::compiler::cpp::ClassName(file.enum_type(i)));
  }
}

}  // namespace

std::string NamespaceOf(const pb::FileDescriptor& file) {
  std::vector<std::string> parts = absl::StrSplit(file.package(), '.', absl::SkipEmpty());
  for (std::string& part : parts) {
    if (IsKeyword(part)) part += '_';
  }
  return absl::StrJoin(parts, "::");
}

std::vector<std::string> ServiceNames(const pb::FileDescriptor& file) {
  Names taken = Reserved();
  if (file.package().empty()) taken.insert({"absl", "flit", "google", "main", "std"});
  std::set<const pb::FileDescriptor*> seen;
  AddClassesInPackage(file, file.package(), seen, taken);
  std::vector<std::string> names;
  for (int i = 0; i < file.service_count(); ++i) names.emplace_back(file.service(i)->name());
  // With this option, Protobuf has a class of its own for each service.
  if (file.options().cc_generic_services()) taken.insert(names.begin(), names.end());
  return Claim(std::move(names), std::move(taken), {""});
}

std::vector<std::string> MethodNames(const pb::ServiceDescriptor& service) {
  std::vector<std::string> names;
  for (int i = 0; i < service.method_count(); ++i) names.emplace_back(service.method(i)->name());
  return Claim(std::move(names), Reserved(), {"", "Blocking", "Async"});
}

}  // namespace flit::plugin
