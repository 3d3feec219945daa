#ifndef MORTISE_HOST_RUNTIME_CATALOG_H_
#define MORTISE_HOST_RUNTIME_CATALOG_H_

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/mutex.h"
#include "loader/registry.h"

namespace mortise {
struct OpDefinition;
}

namespace mortise::host {

struct Program;

// What a host can run by name: its own ops, vendors' ops, and functions.
// Thread-safe.
class Catalog {
 public:
  explicit Catalog(Registry& registry) : registry_(registry) {}

  static bool NamesFunction(std::string_view name);

  // The definition lasts as long as the catalog.
  absl::StatusOr<const OpDefinition*> FindOp(std::string_view name);

  // The catalog does not own a function, and lists it only while another owner
  // does. A function may own the host through its variables, so owning it would
  // make a cycle.
  absl::Status AddFunction(const std::string& name,
                           const std::shared_ptr<const Program>& program);
  void RemoveFunction(const std::string& name);
  absl::StatusOr<std::shared_ptr<const Program>> FindFunction(
      std::string_view name);

 private:
  absl::StatusOr<OpDefinition> Define(std::string_view name);

  Registry& registry_;
  ForkSafeMutex mutex_;
  std::map<std::string, std::shared_ptr<const OpDefinition>, std::less<>> ops_
      ABSL_GUARDED_BY(mutex_);
  std::map<std::string, std::weak_ptr<const Program>, std::less<>> functions_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_RUNTIME_CATALOG_H_
