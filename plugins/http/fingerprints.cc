#include "fingerprints.h"

#include <isa-l/crc64.h>

namespace mortise::http {
namespace {

// They take 16 MiB, and cover 64 GiB of a file that is read in order.
constexpr size_t kMostSpans = size_t{1} << 18;

// `before` is the hash of the bytes that these continue.
uint64_t HashOf(std::string_view bytes, uint64_t before = 0) {
  return crc64_ecma_refl(before,
                         reinterpret_cast<const unsigned char*>(bytes.data()),
                         bytes.size());
}

}  // namespace

bool Fingerprints::AddRange(uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view part = bytes.substr(0, kBlock - offset % kBlock);
    const MutexLock lock(mutex_);
    if (sealed_ || !complete_) return !sealed_;
    // Small reads in order make one span.
    Span before{offset};
    const auto found = spans_.lower_bound(before);
    if (offset % kBlock != 0 && found != spans_.end() && found->end == offset)
      before = spans_.extract(found).value();
    offset += part.size();
    bytes.remove_prefix(part.size());
    spans_.insert(
        {offset, before.size + part.size(), HashOf(part, before.hash)});
    if (spans_.size() > kMostSpans) {
      complete_ = false;
      spans_.clear();
    }
  }
  return true;
}

void Fingerprints::Seal() {
  const MutexLock lock(mutex_);
  sealed_ = true;
}

bool Fingerprints::AddBlock(uint64_t index, std::string_view block) {
  const uint64_t hash = HashOf(block);
  const uint64_t start = index * kBlock;
  const MutexLock lock(mutex_);
  if (!complete_) return false;
  for (auto span = spans_.lower_bound({start + 1}); span != spans_.end();
       ++span) {
    const uint64_t end = span->end - start;
    if (end > kBlock && block.size() == kBlock) break;
    if (end > block.size() ||
        HashOf(block.substr(end - span->size, span->size)) != span->hash) {
      return false;
    }
  }
  if (index == blocks_.size()) blocks_.push_back(hash);
  return blocks_[index] == hash;
}

uint64_t Fingerprints::blocks() const {
  const MutexLock lock(mutex_);
  return blocks_.size();
}

uint64_t Fingerprints::blocks_with_ranges() const {
  const MutexLock lock(mutex_);
  return spans_.empty() ? 0 : (spans_.rbegin()->end - 1) / kBlock + 1;
}

bool Fingerprints::complete() const {
  const MutexLock lock(mutex_);
  return complete_;
}

}  // namespace mortise::http
