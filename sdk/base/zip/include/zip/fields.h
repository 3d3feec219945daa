// The numbers of a ZIP file, which are little-endian, and records made of them.
//
// A record is a struct with a kSignature and a method ForEachField(each), which
// calls `each` with its fields in the order in which they lie in the file. That
// one list serves to read it, to write it and to measure it.

#ifndef MORTISE_ZIP_FIELDS_H_
#define MORTISE_ZIP_FIELDS_H_

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace mortise::zip {

// Takes fields from the front of some bytes. Past their end the fields are zero
// or empty, and overran() says so.
class Fields {
 public:
  explicit Fields(std::string_view bytes) : rest_(bytes) {}

  std::string_view Bytes(size_t count) {
    if (count > rest_.size()) {
      overran_ = true;
      return rest_ = {};
    }
    const std::string_view taken(rest_.data(), count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <std::unsigned_integral T>
  T Number() {
    T value = 0;
    const std::string_view bytes = Bytes(sizeof value);
    for (size_t i = 0; i < bytes.size(); ++i) {
      value |= static_cast<T>(static_cast<uint8_t>(bytes[i])) << (8 * i);
    }
    return value;
  }

  // Gives nothing if the signature is another, or the record is cut short.
  template <typename Record>
  std::optional<Record> Take() {
    if (Bytes(Record::kSignature.size()) != Record::kSignature)
      return std::nullopt;
    Record record;
    record.ForEachField(
        [&]<typename... T>(T&... field) { ((field = Number<T>()), ...); });
    if (overran_) return std::nullopt;
    return record;
  }

  size_t left() const { return rest_.size(); }
  bool overran() const { return overran_; }

 private:
  std::string_view rest_;
  bool overran_ = false;
};

// Each number takes as many bytes as its type has.
template <std::unsigned_integral... T>
std::string EncodeNumbers(T... numbers) {
  std::string bytes;
  const auto append = [&](uint64_t number, size_t size) {
    for (size_t i = 0; i < size; ++i)
      bytes += static_cast<char>(number >> 8 * i);
  };
  (append(numbers, sizeof numbers), ...);
  return bytes;
}

template <typename Record>
std::string Encode(Record record) {
  std::string bytes(Record::kSignature);
  record.ForEachField([&](auto... field) { bytes += EncodeNumbers(field...); });
  return bytes;
}

// The size of a record in the file, without the name or comment that follows.
template <typename Record>
inline constexpr size_t kSizeOf = [] {
  size_t size = Record::kSignature.size();
  Record().ForEachField([&](auto... field) { size += (sizeof field + ...); });
  return size;
}();

}  // namespace mortise::zip

#endif  // MORTISE_ZIP_FIELDS_H_
