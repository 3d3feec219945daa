#include "calls/memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "base/allowance.h"
#include "base/per_process.h"
#include "calls/text.h"

namespace mortise::objects {
namespace {

// Kept when nothing is in use, so that small files cost no system call.
constexpr size_t kIdleSlabs = 16;
// One thread may serve all the streams in turn, so a handle is idle only once
// it has also waited out a round trip for each of them.
constexpr std::chrono::seconds kIdle{1};
constexpr std::chrono::milliseconds kTurn{30};

absl::StatusOr<Descriptor> OpenSpillFile() {
  // /tmp is often memory itself.
  const std::string directory = VariableOr("TMPDIR", "/var/tmp");
  std::string path = directory + "/mortise-XXXXXX";
  Descriptor file(mkostemp(path.data(), O_CLOEXEC));
  if (!file) {
    return Error(MORTISE_RESOURCE_EXHAUSTED,
                 "the open writers need more than memory_mib, and no file can "
                 "be made for the rest in ",
                 Quote(directory), ": ", ErrorForErrno(errno).message(),
                 "; raise memory_mib or set TMPDIR");
  }
  unlink(path.c_str());
  return file;
}

}  // namespace

Budget::~Budget() {
  for (char* slab : free_) munmap(slab, kSlabSize);
}

Budget& Budget::OfPlugin() {
  struct Fitted {
    Budget budget{std::max<uint64_t>(Allowance::Now().BufferBytes(), kMiB)};
  };
  return PerProcess<Fitted>::Shared().budget;
}

char* Budget::Take(Need need) {
  if (char* slab = TryTake(need)) return slab;
  AskHoarders();
  return TryTake(need);
}

char* Budget::TryTake(Need need) {
  const std::lock_guard lock(mutex_);
  if (used_ >= Limit(need)) return nullptr;
  char* slab = whole_ ? whole_->TryTake(need) : NewSlab();
  if (slab) ++used_;
  return slab;
}

// This and the next need the mutex.
char* Budget::NewSlab() {
  if (!free_.empty()) {
    char* slab = free_.back();
    free_.pop_back();
    return slab;
  }
  // A stream fills it, and would otherwise fault on each page.
  const int populate = streams_ > 0 ? MAP_POPULATE : 0;
  void* slab = mmap(nullptr, kSlabSize, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | populate, -1, 0);
  return slab == MAP_FAILED ? nullptr : static_cast<char*>(slab);
}

void Budget::TrimSpare() {
  for (; streams_ == 0 && free_.size() > kIdleSlabs + used_; free_.pop_back())
    munmap(free_.back(), kSlabSize);
}

void Budget::Give(std::span<char* const> slabs) {
  if (slabs.empty()) return;
  const std::lock_guard lock(mutex_);
  used_ -= slabs.size();
  if (whole_) return whole_->Give(slabs);
  free_.insert(free_.end(), slabs.begin(), slabs.end());
  TrimSpare();
}

Budget::Share::Share(Budget& budget) : budget_(budget) {
  for (Budget* each = &budget_; each; each = each->whole_) ++each->streams_;
}

Budget::Share::~Share() {
  for (Budget* each = &budget_; each; each = each->whole_) {
    if (--each->streams_ > 0) continue;
    const std::lock_guard lock(each->mutex_);
    each->TrimSpare();
  }
}

uint64_t Budget::Share::bytes(Need need) const {
  uint64_t least = UINT64_MAX;
  for (const Budget* each = &budget_; each; each = each->whole_)
    least = std::min(least, each->Limit(need) * kSlabSize / each->streams_);
  return least;
}

void Budget::Enrol(std::weak_ptr<Hoarder> hoarder) {
  if (whole_) return whole_->Enrol(std::move(hoarder));
  const std::lock_guard lock(mutex_);
  if (hoarders_.size() == hoarders_.capacity()) {
    std::erase_if(hoarders_, [](const auto& each) { return each.expired(); });
    hoarders_.reserve(2 * hoarders_.size());
  }
  hoarders_.push_back(std::move(hoarder));
}

void Budget::AskHoarders() {
  if (whole_) return whole_->AskHoarders();
  std::vector<std::weak_ptr<Hoarder>> hoarders;
  {
    const std::lock_guard lock(mutex_);
    const auto now = Context::Clock::now();
    if (now < next_asking_) return;
    next_asking_ = now + std::chrono::milliseconds(100);
    hoarders = hoarders_;
  }
  const std::chrono::milliseconds idle =
      kIdle + kTurn * static_cast<int64_t>(streams_.load());
  for (const auto& each : hoarders) {
    if (const auto hoarder = each.lock()) hoarder->Shed(idle);
  }
}

uint64_t SizeOf(std::span<const Piece> pieces) {
  uint64_t total = 0;
  for (const Piece& piece : pieces) total += piece.size;
  return total;
}

uint64_t Spool::Append(std::string_view data, Need need) {
  const uint64_t before = size_;
  while (!data.empty() && !spilled()) {
    if (size_ == slabs_.size() * kSlabSize) {
      char* slab = budget_.Take(need);
      if (!slab) break;
      slabs_.push_back(slab);
    }
    const uint64_t within = size_ % kSlabSize;
    const size_t count = data.copy(slabs_.back() + within, kSlabSize - within);
    data.remove_prefix(count);
    size_ += count;
  }
  return size_ - before;
}

absl::Status Spool::Spill(const Context& context, std::string_view data) {
  if (!spilled()) {
    MORTISE_ASSIGN_OR_RETURN(file_, OpenSpillFile());
  }
  MORTISE_RETURN_IF_ERROR(
      WithPrefix(WriteAll(context, file_.get(), data),
                 "keeping what exceeds memory_mib in a temporary file"));
  in_file_ += data.size();
  size_ += data.size();
  return absl::OkStatus();
}

std::vector<Piece> Spool::Reserve(uint64_t size, Need need) {
  std::vector<Piece> pieces;
  while (size_ < size) {
    char* slab = budget_.Take(need);
    if (!slab) break;
    slabs_.push_back(slab);
    pieces.push_back({slab, std::min(kSlabSize, size - size_)});
    size_ += pieces.back().size;
  }
  return pieces;
}

void Spool::Truncate(uint64_t size) {
  size_ = std::min(size_, size);
  const size_t needed = (size_ + kSlabSize - 1) / kSlabSize;
  budget_.Give(std::span(slabs_).subspan(needed));
  slabs_.resize(needed);
}

absl::Status Spool::Read(uint64_t offset, std::span<char> data) const {
  const uint64_t in_memory = size_ - in_file_;
  while (!data.empty() && offset < in_memory) {
    const uint64_t within = offset % kSlabSize;
    const uint64_t count =
        std::min({data.size(), kSlabSize - within, in_memory - offset});
    std::memcpy(data.data(), slabs_[offset / kSlabSize] + within, count);
    data = data.subspan(count);
    offset += count;
  }
  if (data.empty()) return absl::OkStatus();
  MORTISE_ASSIGN_OR_RETURN(
      const size_t count, ReadFully({}, file_.get(), offset - in_memory, data));
  if (count == data.size()) return absl::OkStatus();
  return Error(MORTISE_DATA_LOSS, "a temporary file has been cut short");
}

absl::Status Spool::ForEachPiece(
    absl::FunctionRef<absl::Status(std::string_view)> visit) const {
  const uint64_t in_memory = size_ - in_file_;
  for (uint64_t at = 0; at < in_memory; at += kSlabSize) {
    MORTISE_RETURN_IF_ERROR(
        visit({slabs_[at / kSlabSize], std::min(kSlabSize, in_memory - at)}));
  }
  std::string piece;
  for (uint64_t at = in_memory; at < size_; at += piece.size()) {
    piece.resize(std::min(64 * kKiB, size_ - at));
    MORTISE_RETURN_IF_ERROR(Read(at, piece));
    MORTISE_RETURN_IF_ERROR(visit(piece));
  }
  return absl::OkStatus();
}

}  // namespace mortise::objects
