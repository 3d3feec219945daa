// Steps that change the store. A call that meets a fault may fail, but its
// answer must agree with what the witness then finds.

#ifndef MORTISE_CONFORMANCE_SUITES_OUTAGE_CHANGING_H_
#define MORTISE_CONFORMANCE_SUITES_OUTAGE_CHANGING_H_

#include "suites/outage/rounds.h"

namespace mortise::conformance {

OutageStep RemoveStep(Scene& scene);
OutageStep RemoveManyStep(Scene& scene);
OutageStep RenameStep(Scene& scene);
OutageStep CopyStep(Scene& scene);
OutageStep DirectoryStep(Scene& scene);  // Makes one, and removes another.

// The content of a file as the witness finds it, or none if it is not there.
using Stored = std::optional<std::string>;
Stored FindStored(Scene& scene, const std::string& name);
std::string DescribeStored(const Stored& stored);

// For a change that could be made. A plugin that sends it again after a lost
// reply may be refused because of its own first try, and must not pass that on.
void ExpectNoFalseRefusal(const absl::Status& status, bool changed,
                          std::string_view step);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_OUTAGE_CHANGING_H_
