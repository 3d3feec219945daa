#ifndef MORTISE_SDK_BASE_BLOCK_H_
#define MORTISE_SDK_BASE_BLOCK_H_

#include <cassert>
#include <new>
#include <span>
#include <string_view>

namespace mortise {

// A buffer for moving a file's bytes. It is aligned because on some processors
// the kernel copies several times slower to an address that is not.
class Block {
 public:
  explicit Block(size_t size)
      : bytes_(static_cast<char*>(operator new(size, kAlignment)), size) {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { operator delete(bytes_.data(), kAlignment); }

  std::span<char> bytes() const { return bytes_; }
  size_t size() const { return bytes_.size(); }
  // `count` must not be more than size().
  std::string_view first(size_t count) const {
    assert(count <= size());
    return {bytes_.data(), count};
  }

 private:
  static constexpr std::align_val_t kAlignment{4096};
  std::span<char> bytes_;
};

}  // namespace mortise

#endif  // MORTISE_SDK_BASE_BLOCK_H_
