#include "layers/fetch.h"

#include <sys/mman.h>

#include <new>

namespace mortise::host {

CountedBuffer::CountedBuffer(size_t size, Account& host, Account& store)
    : host_(host), store_(store) {
  constexpr size_t kHugePage = 2 << 20;
  void* const pages = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  // Page faults would otherwise be most of the cost of a large fetch.
  if (size >= kHugePage) madvise(pages, size, MADV_HUGEPAGE);
  bytes_ = {static_cast<char*>(pages), size};
  host_.used += size;
  store_.used += size;
}

CountedBuffer::~CountedBuffer() {
  munmap(bytes_.data(), bytes_.size());
  host_.used -= bytes_.size();
  store_.used -= bytes_.size();
}

}  // namespace mortise::host
