// How a float32 product of many rows is cut up for the threads and the caches.
//
// A thread sums one tile of the result at a time. It packs a block of b, which
// stays in its second cache, and runs the rows of a past that block in strips
// of six, from where they lie. Meanwhile it prefetches the next block. The
// first strip does the packing as it goes, so weights that were packed in
// advance would gain little, and none are kept.

#ifndef MORTISE_PLUGINS_CPU_BLOCKS_H_
#define MORTISE_PLUGINS_CPU_BLOCKS_H_

#include "dense.h"

namespace mortise::cpu {

// A range cut into parts whose lengths differ by at most 1. The longer parts
// are spread evenly, and the first is one of them.
class EvenParts {
 public:
  EvenParts() = default;
  EvenParts(int64_t length, int64_t count)
      : count_(count), least_(length / count), longer_(length % count) {}

  int64_t count() const { return count_; }
  int64_t longest() const { return least_ + (longer_ > 0); }
  // Start(count()) is the length.
  int64_t Start(int64_t part) const {
    return part * least_ + (longer_ > 0 ? DivideUp(part * longer_, count_) : 0);
  }
  int64_t Length(int64_t part) const { return Start(part + 1) - Start(part); }

 private:
  int64_t count_ = 1, least_ = 0, longer_ = 0;
};

// The terms that a block sums: the same part of each of some adjacent runs.
struct Terms {
  int64_t first_run, runs;
  int64_t offset, depth;  // Within each run.
};

// A first factor that is no matrix in memory. Each of its rows is made of dense
// runs of equal length.
struct ScatteredRows {
  int64_t run_length;
  int64_t usual_stride;  // From a row to the next. It guides prefetching.
  // Sets Strip::a for `rows` rows from `row` on. It may use `room`, which holds
  // as many floats as the strip has terms.
  absl::FunctionRef<void(int64_t row, int64_t rows, const Terms& terms,
                         const float** starts, float* room)>
      locate;
};

// It refers to its arguments. No size of the product is 0.
class BlockedProduct {
 public:
  // `scattered`, if it is given, takes the place of the product's a.
  // `workers_awake` is as in Run.
  BlockedProduct(const Loops& loops, const DenseProduct& product, int threads,
                 const ScatteredRows* scattered = nullptr,
                 bool workers_awake = false);

  absl::Status Share(const Run& run) const;

  // The same on this thread.
  void SumHere(const Run& run, Buffer& room) const;

 private:
  struct Part;
  struct Room;

  void CutTerms();
  void CutResult(int threads);
  int64_t room_bytes() const;  // The working memory of one thread.
  // Of the widest tile, in whole panels.
  int64_t width() const { return across_.longest() * loops_.panel_width; }
  // The floats that hold a tile's sums between its blocks.
  int64_t kept_sums() const {
    return depth_ < p_.k ? (down_.longest() + kStripRows) * width() : 0;
  }
  Part PartAt(int64_t index) const;
  Terms TermsAt(int64_t block) const;
  Unpacked BlockOf(const Part& part, const Terms& terms) const;
  Lookahead Foresee(const Unpacked& block) const;
  Strip StripOf(const Part& part, int64_t block, const Terms& terms) const;
  void SumPart(const Run& run, int64_t index, char* room) const;
  void SumBlock(const Part& part, int64_t block, Lookahead ahead,
                const Room& room) const;

  const Loops& loops_;
  const DenseProduct& p_;
  const ScatteredRows* scattered_;
  PackLoop pack_;
  // Whether each band of a is copied, because its terms lie far apart.
  bool copies_a_;
  int64_t run_length_;
  EvenParts runs_;       // The runs, into groups.
  EvenParts within_;     // A run, into parts. One of these two cuts is trivial.
  int64_t depth_;        // The most terms in a block.
  EvenParts down_;       // The rows, into tiles.
  EvenParts across_;     // The panels, into tiles.
  bool by_rows_;         // The tiles are in row-major order.
  int64_t parts_;        // The tiles of the whole batch.
  int64_t least_share_;  // The multiplications that are worth a thread.
  int seats_;            // The threads that the work is worth.
};

}  // namespace mortise::cpu

#endif  // MORTISE_PLUGINS_CPU_BLOCKS_H_
