// The parts of a chain of element-wise ops. A chain visits `count` positions,
// and each of its results holds its elements in the order of that visit.

#ifndef MORTISE_PLUGINS_CPU_GRAPH_INSTRUCTION_H_
#define MORTISE_PLUGINS_CPU_GRAPH_INSTRUCTION_H_

#include <optional>

#include "conversion.h"
#include "graph/view.h"

namespace mortise::cpu::graph {

// The element that an instruction reads at each position. The innermost leg of
// the route has a stride of 0 or 1.
struct Access {
  RegionId region;
  int64_t offset;  // In elements.
  int64_t size;    // Of an element.
  Route route;
  bool inside = false;  // An instruction of the same chain makes the region.
};

struct Instruction {
  enum Kind {
    kMap,
    kConvert,
    kFoldRows,   // It makes one float32 of each row.
    kSumColumns  // It makes one row of all. Only later steps can read that.
  };

  Kind kind;
  std::string_view name;  // It lasts as long as the plugin.
  int64_t cost = 1;
  MapLoop map = nullptr;
  std::optional<Conversion> convert{};
  const FoldLoops* fold = nullptr;
  double divisor = 1;  // Of a fold's results.

  absl::InlinedVector<Access, 2> inputs{};
  RegionId result = 0;
  int64_t size = 0;      // Of an element of the result.
  bool per_row = false;  // The result has one element for each row.
  bool stored = true;    // Something outside the chain reads the result.
};

// The positions of a chain, as a tensor whose axes suit every access.
struct Domain {
  int64_t count() const { return extents.back(); }
  int64_t columns() const { return extents.front(); }

  // Makes `extent` the size of some innermost axes together. False if that does
  // not fit the others, and the domain is then of no more use.
  bool Cut(int64_t extent);

  // The size of the innermost axis, of the two innermost together, and so on.
  // Each divides the next.
  Shape extents;
  // If a result is per row, or is a sum of rows: the length of a row, which
  // must stay the innermost axis. Otherwise 0.
  int64_t row_length = 0;
};

}  // namespace mortise::cpu::graph

#endif  // MORTISE_PLUGINS_CPU_GRAPH_INSTRUCTION_H_
