#include "flit/apps/shell/json_values.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <istream>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/support/errors.h"
#include "flit/base/text.h"

namespace flit::apps::shell {
namespace {

constexpr size_t kLongestValue = 256 << 20;
constexpr size_t kDeepestValue = 100;
constexpr size_t kLongestComplaint = 300;

// Follows a parse, to say at which field it has failed. It also refuses a field that is given
// twice, of which Protobuf would silently take one.
class SyntaxCheck final : public nlohmann::json::json_sax_t {
 public:
  const absl::Status& error() const { return error_; }

  bool start_object(size_t) override {
    if (objects_.size() == kDeepestValue)
      return Fail(absl::StrCat("objects are nested more than ", kDeepestValue, " deep"));
    objects_.emplace_back();
    return true;
  }
  bool key(string_t& name) override {
    objects_.back().latest = name;
    return objects_.back().names.insert(name).second || Fail("it is given twice");
  }
  bool end_object() override {
    objects_.pop_back();
    return true;
  }
  bool parse_error(size_t, const std::string&, const nlohmann::json::exception& error) override {
    const std::string_view text = error.what();
    return Fail(text.substr(text.find("] ") + 2));
  }

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(number_integer_t) override { return true; }
  bool number_unsigned(number_unsigned_t) override { return true; }
  bool number_float(number_float_t, const string_t&) override { return true; }
  bool string(string_t&) override { return true; }
  bool binary(binary_t&) override { return true; }
  bool start_array(size_t) override { return true; }
  bool end_array() override { return true; }

 private:
  struct Object {
    std::set<std::string> names;
    std::string latest;
  };

  bool Fail(std::string_view why) {
    std::vector<std::string> path;
    for (const Object& object : objects_) {
      if (!object.names.empty()) path.push_back(object.latest);
    }
    error_ = absl::InvalidArgumentError(
        absl::StrCat("bad JSON", path.empty() ? "" : " at the field ", absl::StrJoin(path, "."),
                     ": ", std::string(internal::CutBetweenCharacters(why, kLongestComplaint))));
    return false;
  }

  std::vector<Object> objects_;
  absl::Status error_;
};

}  // namespace

JsonValues::JsonValues(std::string text, internal::UniqueFd file)
    : buffer_(std::move(text)), file_(std::move(file)), interrupted_(eventfd(0, EFD_CLOEXEC)) {
  Seek(0);
}

void JsonValues::Seek(size_t position) {
  setg(buffer_.data(), buffer_.data() + position, buffer_.data() + buffer_.size());
}

void JsonValues::Interrupt() const { eventfd_write(interrupted_.get(), 1); }

JsonValues::int_type JsonValues::underflow() {
  char bytes[1 << 16];
  while (file_.valid() && read_error_.ok()) {
    pollfd awaited[] = {{file_.get(), POLLIN, 0}, {interrupted_.get(), POLLIN, 0}};
    if (poll(awaited, 2, -1) < 0) continue;
    if (awaited[1].revents != 0) {
      read_error_ = absl::CancelledError("the input was interrupted");
    } else if (buffer_.size() > kLongestValue) {
      read_error_ =
          absl::InvalidArgumentError("it is over the limit of " + FormatSize(kLongestValue));
    } else if (const ssize_t count = read(file_.get(), bytes, sizeof(bytes)); count > 0) {
      buffer_.append(bytes, count);
      Seek(buffer_.size() - count);
      return traits_type::to_int_type(*gptr());
    } else if (count == 0) {
      file_ = internal::UniqueFd();
    } else if (errno != EINTR && errno != EAGAIN) {
      read_error_ = SystemError("cannot read it");
    }
  }
  return traits_type::eof();
}

absl::StatusOr<std::optional<std::string>> JsonValues::Next() {
  if (position() > buffer_.size() / 2) {
    buffer_.erase(0, position());
    Seek(0);
  }
  while (sgetc() != traits_type::eof() && absl::ascii_isspace(sgetc())) sbumpc();
  const size_t start = position();
  SyntaxCheck check;
  std::istream stream(this);
  if (sgetc() != traits_type::eof())
    nlohmann::json::sax_parse(stream, &check, nlohmann::json::input_format_t::json,
                              /*strict=*/false);
  if (!read_error_.ok()) return read_error_;
  if (!check.error().ok()) return check.error();
  if (position() == start) return std::nullopt;
  const std::string text = buffer_.substr(start, position() - start);
  return std::string(absl::StripPrefix(text, "\uFEFF"));
}

}  // namespace flit::apps::shell
