#ifndef MORTISE_HOST_LAYERS_SPLIT_READ_H_
#define MORTISE_HOST_LAYERS_SPLIT_READ_H_

#include <deque>
#include <memory>

#include "layers/fetch_pool.h"
#include "layers/read_runs.h"

namespace mortise::host {

// One large read, which is made in as many calls as suit the store.
class SplitRead {
 public:
  // A smaller read is not worth splitting.
  static constexpr uint64_t kLeastBytes = 8 << 20;

  // `claimed` has the capabilities of the store.
  SplitRead(const Context& context, FetchPool& pool, ReadMemory& memory,
            Source& source, uint64_t claimed);

  // Does what ReadAt does. The file is expected to fill `likely` bytes of
  // `data`, and whatever lies beyond those is read in one call.
  absl::StatusOr<uint64_t> Run(uint64_t offset, std::span<char> data,
                               uint64_t likely)
      ABSL_LOCKS_EXCLUDED(pool_.mutex);

  // The calls that Run has made, and the bytes that it took from fetches.
  int64_t calls() const { return calls_; }
  uint64_t fetched() const { return fetched_; }

 private:
  uint64_t PieceSize() const;
  // Fills the start of `data` with fetches side by side, and gives how much. It
  // stops early if one fails, if the store proves to take one at a time, or if
  // there is no memory.
  absl::StatusOr<uint64_t> FetchPieces(uint64_t offset, std::span<char> data)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(pool_.mutex);
  // A fetch for the start of `rest`, or null if there is no memory for one.
  std::shared_ptr<WantedFetch> NewPiece(uint64_t offset, std::span<char> rest)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(pool_.mutex);
  // Waits until no piece is writing into the caller's buffer.
  absl::Status Recall() ABSL_EXCLUSIVE_LOCKS_REQUIRED(pool_.mutex);

  const Context& context_;
  FetchPool& pool_;
  ReadMemory& memory_;
  Source& source_;
  const Pace& pace_;
  const bool in_place_;  // Whether pieces go straight into the caller's buffer.
  std::deque<std::shared_ptr<WantedFetch>> pieces_;
  int64_t calls_ = 0;
  uint64_t fetched_ = 0;
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_LAYERS_SPLIT_READ_H_
