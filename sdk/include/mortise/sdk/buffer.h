#ifndef MORTISE_SDK_BUFFER_H_
#define MORTISE_SDK_BUFFER_H_

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "mortise/core.h"

namespace mortise {

// Owns a mortise_buffer: read-only bytes, and the way to give them back.
class Buffer {
 public:
  Buffer() = default;
  // Takes over the duty to release.
  explicit Buffer(const mortise_buffer& raw) : raw_(raw) {}

  // `bytes`, which stay valid for as long as `owner` lives.
  template <typename Owner>
  static Buffer Holding(std::string_view bytes, std::unique_ptr<Owner> owner) {
    return Buffer({bytes.data(), bytes.size(), owner.release(),
                   [](void* held) { delete static_cast<Owner*>(held); }});
  }

  static Buffer Of(std::string bytes) {
    if (bytes.empty()) return {};
    auto owner = std::make_unique<std::string>(std::move(bytes));
    const std::string_view view = *owner;
    return Holding(view, std::move(owner));
  }

  Buffer(Buffer&& other) noexcept : raw_(other.Detach()) {}
  Buffer& operator=(Buffer other) noexcept {
    std::swap(raw_, other.raw_);
    return *this;
  }
  ~Buffer() { mortise_release_buffer(&raw_); }

  std::string_view view() const {
    return {static_cast<const char*>(raw_.data), raw_.size};
  }

  // Passes the duty to release on to the caller.
  mortise_buffer Detach() { return std::exchange(raw_, {}); }

 private:
  mortise_buffer raw_{};
};

}  // namespace mortise

#endif  // MORTISE_SDK_BUFFER_H_
