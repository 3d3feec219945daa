// The constants of the graphs on one device.
//
// A model is traced again for each shape of its inputs. Its graphs should still
// share one copy of each weight, and of whatever is folded from the weights. So
// every constant has a name, which is a digest of where it came from, and the
// device keeps a table of those that some graph still holds.

#ifndef MORTISE_HOST_GRAPH_CONSTANTS_H_
#define MORTISE_HOST_GRAPH_CONSTANTS_H_

#include <memory>
#include <optional>
#include <unordered_map>

#include "base/mutex.h"
#include "graph/digest.h"
#include "ops/array.h"

namespace mortise::host {

class Hardware;

// A tensor on the device, whose value is known when a graph is made.
struct Constant {
  Digest name;
  Tensor tensor;
  std::optional<double> number{};  // If it has one element.
  // The digest of its bytes, once that is known. The table's mutex guards it.
  mutable std::optional<Digest> content{};
};
using SharedConstant = std::shared_ptr<const Constant>;

// Thread-safe.
class Constants {
 public:
  explicit Constants(Hardware& place) : place_(place) {}

  // Gives null if no graph holds a constant of that name.
  SharedConstant Find(const Digest& name);

  absl::StatusOr<SharedConstant> OfLiteral(const Context& context,
                                           const Array& literal);
  // The tensor is on any hardware.
  absl::StatusOr<SharedConstant> OfCapture(const Context& context,
                                           const Tensor& tensor);
  // For a tensor on this device. It waits for the tensor, so that no failure is
  // ever kept as a constant.
  absl::StatusOr<SharedConstant> Add(const Context& context, const Digest& name,
                                     Tensor tensor);

  // Gives the digest of a constant's bytes, which it reads at most once.
  absl::StatusOr<Digest> ContentOf(const Context& context,
                                   const Constant& constant);

  // Empties the table, for a device that has lost its memory.
  void Forget();

 private:
  SharedConstant Insert(Constant constant);

  Hardware& place_;
  Mutex mutex_;
  std::unordered_map<Digest, std::weak_ptr<const Constant>, Digest::Hash> table_
      ABSL_GUARDED_BY(mutex_);
  // The size at which the table is next cleared of constants that have gone.
  size_t sweep_at_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_GRAPH_CONSTANTS_H_
