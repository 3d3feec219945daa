// The bundled `reference` plugin, whose results are taken for the true ones.

#ifndef MORTISE_CONFORMANCE_SUITES_DEVICE_ORACLE_H_
#define MORTISE_CONFORMANCE_SUITES_DEVICE_ORACLE_H_

#include <optional>
#include <string>
#include <vector>

#include "mortise/host/host.h"
#include "ops/samples.h"

namespace mortise::conformance {

// NOT_FOUND, with the remedy, if the plugin is not among the bundled ones.
absl::StatusOr<std::string> FindReference();

// It has a host of its own, so that no flag of the tool's reaches it.
class Oracle {
 public:
  Oracle() = default;
  // The libraries define vendors' ops, which it runs by their expansions.
  explicit Oracle(std::vector<std::string> libraries)
      : libraries_(std::move(libraries)) {}

  const Host& host();
  const Place& place();

  // Of the signature, these use only the op and the number of outputs. Run
  // fails the case where Try gives an error.
  absl::StatusOr<std::vector<Array>> Try(const Example& example);
  std::vector<Array> Run(const Example& example);

 private:
  std::vector<std::string> libraries_;
  // These are made when first needed.
  std::optional<Host> host_;
  Place place_;
};

std::vector<Tensor> CreateAll(const Place& place,
                              const std::vector<Array>& arrays,
                              std::string_view step);
std::vector<Array> ReadAll(const std::vector<Tensor>& tensors,
                           std::string_view step);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_DEVICE_ORACLE_H_
