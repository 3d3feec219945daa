// The memory that an instance spends on the bytes of files.

#ifndef MORTISE_SDK_OBJECTS_CALLS_MEMORY_H_
#define MORTISE_SDK_OBJECTS_CALLS_MEMORY_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/descriptor.h"
#include "mortise/objects/object.h"
#include "mortise/sdk/fork.h"

namespace mortise::objects {

inline constexpr uint64_t kKiB = 1024;
inline constexpr uint64_t kMiB = 1024 * kKiB;
inline constexpr uint64_t kSlabSize = 256 * kKiB;

// What memory is wanted for, and so how many quarters of the budget may be in
// use when it is given. What a handle can do without never starves what another
// cannot.
enum class Need { kReadAhead = 2, kWriteBehind = 3, kWrite = 4 };

// Holds memory that it can do without.
class Hoarder {
 public:
  virtual ~Hoarder() = default;
  // Gives back what has not been used for so long.
  virtual void Shed(std::chrono::milliseconds idle) = 0;
};

// Slabs of one size, mapped for the purpose, so that the limit is one on
// resident memory whatever malloc does. Nobody ever waits for one: that could
// deadlock a thread with several files open. Thread-safe.
class Budget {
 public:
  // With `whole`, this is a part of that budget: a slab counts against both,
  // and only the whole keeps spare slabs and knows the hoarders.
  explicit Budget(uint64_t bytes, Budget* whole = nullptr)
      : most_(bytes / kSlabSize), whole_(whole) {}
  ~Budget();

  // The budget of all the plugin's instances, which fits the process's limits.
  static Budget& OfPlugin();

  // Null if there is none to be had.
  char* Take(Need need);
  void Give(std::span<char* const> slabs);

  void Enrol(std::weak_ptr<Hoarder> hoarder);

  // Counts a handle among those that stream, for as long as it lives.
  class Share {
   public:
    explicit Share(Budget& budget);
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share();
    // What the handle should keep within, so that all get as much.
    uint64_t bytes(Need need) const;

   private:
    Budget& budget_;
  };

 private:
  uint64_t Limit(Need need) const { return most_ * static_cast<int>(need) / 4; }
  char* TryTake(Need need);
  char* NewSlab();
  void TrimSpare();
  void AskHoarders();

  const uint64_t most_;
  Budget* const whole_;
  std::atomic<uint64_t> streams_ = 0;
  // A forked child may release a writer, and so give back its slabs.
  ForkSafeMutex mutex_;
  uint64_t used_ = 0;
  std::vector<char*> free_;
  std::vector<std::weak_ptr<Hoarder>> hoarders_;
  Context::Clock::time_point next_asking_;
};

// Where bytes are to land. Those for a null `data` are dropped.
struct Piece {
  char* data;
  uint64_t size;
};

// How many bytes the pieces have together.
uint64_t SizeOf(std::span<const Piece> pieces);

// A run of bytes: in slabs, and past them in an unnamed temporary file.
class Spool final : public Content {
 public:
  explicit Spool(Budget& budget) : budget_(budget) {}
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  ~Spool() override { budget_.Give(slabs_); }

  uint64_t size() const override { return size_; }
  bool spilled() const { return static_cast<bool>(file_); }

  // Adds as much as the budget has room for, and gives that count.
  uint64_t Append(std::string_view data, Need need);
  // Adds all of it to the file. Nothing goes to memory afterwards.
  absl::Status Spill(const Context& context, std::string_view data);

  // For an empty spool: grows to `size`, or as far as the budget allows, and
  // gives the places for the caller to fill. Truncate then drops what was not.
  std::vector<Piece> Reserve(uint64_t size, Need need);
  void Truncate(uint64_t size);

  absl::Status Read(uint64_t offset, std::span<char> data) const override;
  absl::Status ForEachPiece(
      absl::FunctionRef<absl::Status(std::string_view)> visit) const override;

 private:
  Budget& budget_;
  std::vector<char*> slabs_;
  Descriptor file_;
  uint64_t size_ = 0;
  uint64_t in_file_ = 0;
};

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_CALLS_MEMORY_H_
