#include "flit/rpc/protobuf/plugin/text_fields.h"

#include <algorithm>
#include <functional>
#include <set>
#include <type_traits>
#include <utility>

#include "absl/strings/str_cat.h"

namespace flit::plugin {
namespace {

namespace pb = google::protobuf;

template <typename Field>
bool MustBeUtf8(const Field& field) {
  if constexpr (requires { field.requires_utf8_validation(); }) {
    return field.requires_utf8_validation();
  } else {
    return field.type() == Field::TYPE_STRING &&
           field.file()->syntax() == std::remove_pointer_t<decltype(field.file())>::SYNTAX_PROTO3;
  }
}

}  // namespace

TextFields::TextFields(const pb::ServiceDescriptor& service) {
  for (int i = 0; i < service.method_count(); ++i) {
    Add(service.method(i)->input_type());
    Add(service.method(i)->output_type());
  }
  std::set<const pb::Descriptor*> with_text;
  const auto leads_to_text = [&](const pb::FieldDescriptor* field) {
    return MustBeUtf8(*field) || with_text.contains(field->message_type());
  };
  // Types may contain each other, so go round until nothing is added.
  for (size_t known = SIZE_MAX; std::exchange(known, with_text.size()) != with_text.size();) {
    for (const pb::FieldDescriptor* field : fields_) {
      if (leads_to_text(field)) with_text.insert(field->containing_type());
    }
  }
  std::erase_if(fields_, std::not_fn(leads_to_text));
  std::ranges::sort(fields_, {}, [&](const pb::FieldDescriptor* field) {
    return std::pair(NumberOf(field->containing_type()), field->number());
  });
}

void TextFields::Add(const pb::Descriptor* type) {
  if (type == nullptr || !numbers_.emplace(type, numbers_.size()).second) return;
  std::vector<const pb::FieldDescriptor*> fields;
  type->file()->pool()->FindAllExtensions(type, &fields);
  for (int i = 0; i < type->field_count(); ++i) fields.push_back(type->field(i));
  for (const pb::FieldDescriptor* field : fields) {
    fields_.push_back(field);
    Add(field->message_type());
  }
}

std::string TextFields::Table() const {
  std::string table =
      absl::StrCat("::std::array<::flit::internal::TextField, ", fields_.size(), ">{{");
  for (const pb::FieldDescriptor* field : fields_) {
    const pb::Descriptor* type = field->message_type();
    absl::StrAppend(&table, "\n        {", NumberOf(field->containing_type()), ", ",
                    field->number(), ", ", type == nullptr ? "-1" : absl::StrCat(NumberOf(type)),
                    ", ", field->type() == pb::FieldDescriptor::TYPE_GROUP ? "true" : "false",
                    ", \"", field->full_name(), "\"},");
  }
  return table + "}}";
}

}  // namespace flit::plugin
