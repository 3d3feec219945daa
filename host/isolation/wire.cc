#include "isolation/wire.h"

namespace mortise::host {

void Encoder::Put(const FileCall::Fields& fields) {
  for (const FileCall::Field& field : fields)
    std::visit([this](const auto* value) { Put(*value); }, field);
}

void Decoder::Get(FileCall::Fields& fields) {
  for (const FileCall::Field& field : fields)
    std::visit([this](auto* value) { Get(*value); }, field);
}

void Encoder::Put(const std::shared_ptr<const FileAttributes>& attributes) {
  Put(attributes != nullptr);
  if (attributes) Put(*attributes);
}

void Decoder::Get(std::shared_ptr<const FileAttributes>& attributes) {
  std::optional<FileAttributes> sent;
  Get(sent);
  attributes =
      sent ? std::make_shared<FileAttributes>(*std::move(sent)) : nullptr;
}

void Decoder::Get(FileAttributes::Pairs& pairs) {
  std::vector<std::pair<std::string, std::string>> sent;
  Get(sent);
  pairs = {sent.begin(), sent.end()};
}

void Encoder::Put(const absl::Status& status) {
  Put(CodeOf(status));
  if (status.ok()) return;
  const auto wait = RetryAfterOf(status);
  (*this)(MessageOf(status), ReasonOf(status), wait ? wait->count() : -1,
          DetailsOf(status));
}

void Decoder::Get(absl::Status& status) {
  constexpr size_t kMostDetails = 256;
  const uint64_t code = Number();
  status = absl::OkStatus();
  if (code == MORTISE_OK) return;
  std::string_view message;
  int32_t reason = 0;
  int64_t wait = 0;
  std::vector<std::pair<std::string_view, std::string_view>> details;
  (*this)(message, reason, wait, details);
  Expect(code <= MORTISE_UNAUTHENTICATED);
  if (!ok_) return;
  status = WithReason(Error(static_cast<mortise_code>(code), message), reason);
  if (wait >= 0)
    status = WithRetryAfter(std::move(status), std::chrono::nanoseconds(wait));
  details.resize(std::min(details.size(), kMostDetails));
  for (const auto& [name, value] : details)
    status = WithDetail(std::move(status), name, value);
}

void Encoder::Put(const Attribute& attribute) {
  (*this)(attribute.name, attribute.value.index());
  std::visit([this](const auto& value) { Put(value); }, attribute.value);
}

template <size_t Tried, typename Variant>
void Decoder::GetAlternative(uint64_t index, Variant& value) {
  if constexpr (Tried == std::variant_size_v<Variant>) {
    Expect(false);
  } else if (index == Tried) {
    Get(value.template emplace<Tried>());
  } else {
    GetAlternative<Tried + 1>(index, value);
  }
}

void Decoder::Get(Attribute& attribute) {
  Get(attribute.name);
  GetAlternative(Number(), attribute.value);
}

void Decoder::Get(Kind& kind) {
  const uint64_t number = Number();
  Expect(number >= MORTISE_KIND_FILE && number <= MORTISE_KIND_OTHER);
  kind = ok_ ? static_cast<Kind>(number) : Kind::kOther;
}

uint64_t Decoder::Number() {
  uint64_t number = 0;
  Take(sizeof number).copy(reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

std::string_view Decoder::Take(uint64_t size) {
  Expect(size <= rest_.size());
  if (!ok_) return {};
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

}  // namespace mortise::host
