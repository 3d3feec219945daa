#include "formats/json.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace mortise::cloud {

using namespace objects;

namespace {

using nlohmann::json;

constexpr size_t kDeepest = 32;
constexpr size_t kMostValues = 250'000;

// A first pass that builds nothing.
class Inspector final : public json::json_sax_t {
 public:
  const std::string& fault() const { return fault_; }

  bool null() override { return Count(); }
  bool boolean(bool) override { return Count(); }
  bool number_integer(int64_t) override { return Count(); }
  bool number_unsigned(uint64_t) override { return Count(); }
  bool number_float(double, const std::string&) override { return Count(); }
  bool string(std::string&) override { return Count(); }
  bool binary(json::binary_t&) override { return Count(); }
  bool key(std::string&) override { return true; }
  bool start_object(size_t) override { return ++depth_, Count(); }
  bool start_array(size_t) override { return ++depth_, Count(); }
  bool end_object() override { return --depth_, true; }
  bool end_array() override { return --depth_, true; }
  bool parse_error(size_t at, const std::string&,
                   const json::exception&) override {
    fault_ = Cat("it is not JSON, from byte ", at);
    return false;
  }

 private:
  bool Count() {
    if (++values_ <= kMostValues && depth_ <= kDeepest) return true;
    fault_ = Cat("it has more than ", kMostValues, " values, or more than ",
                 kDeepest, " levels");
    return false;
  }

  size_t depth_ = 0;
  size_t values_ = 0;
  std::string fault_;
};

}  // namespace

absl::StatusOr<Json> Json::Parse(std::string_view text) {
  Inspector inspector;
  if (!json::sax_parse(text, &inspector)) {
    return Error(MORTISE_INVALID_ARGUMENT, inspector.fault());
  }
  Json root;
  root.value_ = std::make_shared<const json>(json::parse(text));
  return root;
}

Json Json::operator[](const char* name) const {
  Json member;
  if (value_ && value_->contains(name)) {
    member.value_ = {value_, &value_->at(name)};
  }
  return member;
}

std::string Json::text() const {
  if (!value_ || value_->is_null() || value_->is_structured()) return "";
  return value_->is_string() ? value_->get<std::string>() : value_->dump();
}

std::vector<Json> Json::items() const {
  std::vector<Json> items;
  if (!value_ || !value_->is_array()) return items;
  for (const json& item : *value_)
    items.emplace_back().value_ = {value_, &item};
  return items;
}

Fields Json::fields() const {
  Fields fields;
  if (!value_ || !value_->is_object()) return fields;
  for (const auto& member : value_->items()) {
    fields.emplace_back(member.key(), (*this)[member.key().c_str()].text());
  }
  return fields;
}

bool FitsJson(std::string_view text) {
  const auto dump = [&](json::error_handler_t on_error) {
    return json(text).dump(-1, ' ', false, on_error);
  };
  return dump(json::error_handler_t::ignore) ==
         dump(json::error_handler_t::replace);
}

std::string JsonString(std::string_view text) { return json(text).dump(); }

std::string JsonList(const std::vector<std::string>& texts) {
  return json(texts).dump();
}

std::string JsonMembers(const Fields& fields) {
  std::string text;
  for (const auto& [name, value] : fields) {
    text +=
        Cat(text.empty() ? "" : ",", JsonString(name), ":", JsonString(value));
  }
  return text;
}

}  // namespace mortise::cloud
