// The constants of graphs, in the memory of the device under test.

#ifndef MORTISE_CONFORMANCE_SUITES_GRAPH_CONSTANTS_H_
#define MORTISE_CONFORMANCE_SUITES_GRAPH_CONSTANTS_H_

#include <map>
#include <string>
#include <utility>

#include "suites/device/guarded.h"
#include "suites/graph/problem.h"

namespace mortise::conformance {

// Constants with the same bytes and element size share their memory, whatever
// their shapes and graphs. It must outlive the kernels of those graphs.
class Constants {
 public:
  Constants(Bench& bench, bool unaligned)
      : bench_(bench), unaligned_(unaligned) {}

  // Gives the graph with its constants in place, uploading those that are new.
  Graph Bind(Graph graph, const Round& round);

  // Writes the constants of `next` over those of `round`, which were bound.
  void Replace(const Graph& graph, const Round& round, const Round& next);

  // Fails the case if a constant or a guard around it has changed.
  void ExpectUntouched(std::string_view step) const;

 private:
  using Key = std::pair<size_t, std::string>;  // An element's size, the bytes.
  static Key KeyOf(const Array& array) {
    return {array.type.dtype.bits / 8, array.bytes};
  }

  Bench& bench_;
  bool unaligned_;
  std::map<Key, Frame> frames_;
};

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_GRAPH_CONSTANTS_H_
