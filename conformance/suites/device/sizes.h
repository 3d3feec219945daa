// Choosing the sizes at which a kernel is tried, beyond its small samples.

#ifndef MORTISE_CONFORMANCE_SUITES_DEVICE_SIZES_H_
#define MORTISE_CONFORMANCE_SUITES_DEVICE_SIZES_H_

#include <optional>
#include <random>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ops/samples.h"

namespace mortise::conformance {

// How hard one op is tried in one dtype.
struct Effort {
  double most_work;  // For one sample, as WorkOf counts it.
  bool every_edge;   // Otherwise the last tile edge, and one more by chance.
  int random_shapes;
};

// The reference does about so many in the time that an element takes to be
// drawn, moved, computed and compared.
inline constexpr double kMultiplyAddsPerElement = 32;

// Estimates what checking a signature costs, in units of the time that one
// element of an operand takes.
double WorkOf(const Signature& signature);

// Gives sizes for a sample that has `count` free ones:
//  - each in turn just past the edges of tiles, while the others are small;
//  - each in turn long, while the others are as large as the effort allows;
//  - all at once just past an edge, and all exactly on one;
//  - random ones.
// `work_of` gives nothing for sizes that the op does not take.
std::vector<Sizes> ChooseSizes(
    size_t count,
    absl::FunctionRef<std::optional<double>(const Sizes&)> work_of,
    const Effort& effort, std::mt19937_64& random);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_DEVICE_SIZES_H_
