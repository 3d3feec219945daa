#include "allocator.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "absl/base/config.h"

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace mortise::cpu {
namespace {

static_assert(sizeof(Block) < Block::kAlignment);

// There are four to each doubling, so less than a fifth of a large block is
// slack.
struct SizeClass {
  explicit SizeClass(uint64_t size) {
    const uint64_t last = size + Block::kAlignment - 1;
    const int shift = static_cast<int>(std::bit_width(last)) - 3;
    index = 4 * shift + static_cast<int>(last >> shift) - 4;
    bytes = ((last >> shift) + 1) << shift;
  }
  int index;
  uint64_t bytes;  // With the Block itself.
};

void* FromSystem(uint64_t bytes) {
  void* start = nullptr;
  if (posix_memalign(&start, Block::kAlignment, bytes) != 0) return nullptr;
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  ASAN_POISON_MEMORY_REGION(static_cast<char*>(start) + sizeof(Block),
                            Block::kAlignment - sizeof(Block));
#endif
  return start;
}

// Products stream their weights a few percent faster from huge pages. Only
// whole ones within the bytes that are wanted are asked for, so none is wasted.
void AskForHugePages(void* start, size_t bytes) {
  constexpr size_t kHugePage = 2 << 20;
  if (std::align(kHugePage, kHugePage, start, bytes)) {
    madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
}

}  // namespace

void Block::operator delete(Block* block, std::destroying_delete_t) {
  Allocator& allocator = block->allocator_;
  const uint64_t size = block->size_;
  block->~Block();
  allocator.Free(block, size);
}

Allocator::Allocator(uint64_t limit, uint64_t cache_limit)
    : stats_{.bytes_limit = limit}, cache_limit_(cache_limit) {
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  // Slack would hide an overrun, and reuse a use after free.
  cache_limit_ = 0;
#endif
}

absl::StatusOr<std::unique_ptr<Block>> Allocator::Allocate(uint64_t size) {
  // Linux would promise more than it has, and kill the process later.
  void* start =
      size <= stats_.bytes_limit - stats_.bytes_in_use ? Obtain(size) : nullptr;
  if (!start) {
    return Error(MORTISE_RESOURCE_EXHAUSTED, "cannot allocate ", size,
                 " bytes, with ", stats_.bytes_in_use, " of ",
                 stats_.bytes_limit, " in use");
  }
  stats_.bytes_in_use += size;
  stats_.peak_bytes_in_use =
      std::max(stats_.peak_bytes_in_use, stats_.bytes_in_use);
  return std::unique_ptr<Block>(new (start) Block(*this, size));
}

absl::StatusOr<std::unique_ptr<Block>> Allocator::Borrow(const char* bytes) {
  MORTISE_ASSIGN_OR_RETURN(std::unique_ptr<Block> block, Allocate(0));
  block->data_ = const_cast<char*>(bytes);
  return block;
}

void* Allocator::Obtain(uint64_t size) {
  const SizeClass size_class(size);
  if (Spare* spare = spares_[size_class.index]) {
    spares_[size_class.index] = spare->next;
    cached_ -= size_class.bytes;
    return spare;
  }
  TrimCacheTo(stats_.bytes_limit - stats_.bytes_in_use - size);
  const uint64_t bytes = size_class.bytes <= cache_limit_
                             ? size_class.bytes
                             : Block::kAlignment + size;
  void* start = FromSystem(bytes);
  if (!start) {
    TrimCacheTo(0);
    start = FromSystem(bytes);
  }
  if (start) AskForHugePages(start, Block::kAlignment + size);
  return start;
}

void Allocator::Free(void* start, uint64_t size) {
  stats_.bytes_in_use -= size;
  const SizeClass size_class(size);
  if (size_class.bytes > cache_limit_) return std::free(start);
  if (size_class.bytes > cache_limit_ - cached_) {
    TrimCacheTo(cache_limit_ - size_class.bytes);
  }
  Spare*& list = spares_[size_class.index];
  list = new (start) Spare{list, size_class.bytes,
                           size_class.bytes + (list ? list->list_bytes : 0)};
  cached_ += size_class.bytes;
}

void Allocator::TrimCacheTo(uint64_t bytes) {
  while (cached_ > bytes) {
    // Pick one of the cached bytes, and free a block of the list that has it.
    uint64_t byte = random_() % cached_;
    Spare** list = spares_.data();
    for (; !*list || byte >= (*list)->list_bytes; ++list) {
      if (*list) byte -= (*list)->list_bytes;
    }
    cached_ -= (*list)->bytes;
    std::free(std::exchange(*list, (*list)->next));
  }
}

}  // namespace mortise::cpu
