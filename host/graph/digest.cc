#include "graph/digest.h"

#define XXH_INLINE_ALL  // The library is then needed only to build.
#include <xxhash.h>

#include <bit>

namespace mortise::host {

Digest Digest::Of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

Digester& Digester::Add(uint64_t number) {
  bytes_.append(reinterpret_cast<const char*>(&number), sizeof number);
  return *this;
}

Digester& Digester::Add(std::string_view text) {
  Add(text.size()).bytes_ += text;
  return *this;
}

Digester& Digester::Add(const TensorType& type) {
  Add(type.shape.size() << 32 | std::bit_cast<uint32_t>(type.dtype));
  for (const int64_t dimension : type.shape) Add(dimension);
  return *this;
}

Digester& Digester::Add(const Op& op) {
  Add(op.name).Add(op.attributes.size());
  for (const auto& [name, value] : op.attributes) {
    Add(name).Add(value.index());
    if (const auto* integer = std::get_if<int64_t>(&value)) {
      Add(*integer);
    } else if (const auto* real = std::get_if<double>(&value)) {
      Add(std::bit_cast<uint64_t>(*real));
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      Add(*text);
    } else {
      const auto& integers = std::get<Integers>(value);
      Add(integers.size());
      for (const int64_t each : integers) Add(each);
    }
  }
  return *this;
}

Digest Digester::Finish() {
  const Digest digest = Digest::Of(bytes_);
  bytes_.clear();
  return digest;
}

}  // namespace mortise::host
