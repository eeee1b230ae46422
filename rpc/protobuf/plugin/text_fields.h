// Lists, for TextCheck, where a service's messages have strings that must be UTF-8.
#pragma once

#include <google/protobuf/descriptor.h>

#include <map>
#include <string>
#include <vector>

namespace flit::plugin {

class TextFields {
 public:
  explicit TextFields(const google::protobuf::ServiceDescriptor& service);

  // The number of a type that the service uses.
  size_t NumberOf(const google::protobuf::Descriptor* type) const { return numbers_.at(type); }
  // A C++ expression: a std::array of flit::internal::TextField.
  std::string Table() const;

 private:
  void Add(const google::protobuf::Descriptor* type);

  std::map<const google::protobuf::Descriptor*, size_t> numbers_;
  std::vector<const google::protobuf::FieldDescriptor*> fields_;
};

}  // namespace flit::plugin
