// Steps that only look at the store. A call that meets a fault may fail, but
// what it gives must be true.

#ifndef MORTISE_CONFORMANCE_SUITES_OUTAGE_READING_H_
#define MORTISE_CONFORMANCE_SUITES_OUTAGE_READING_H_

#include "suites/outage/rounds.h"

namespace mortise::conformance {

OutageStep ConnectStep(Scene& scene);  // Makes an instance and uses it.
OutageStep StatStep(Scene& scene);
OutageStep ReadStep(Scene& scene);
OutageStep LargeReadStep(Scene& scene);
OutageStep ReadRangesStep(Scene& scene);
OutageStep MapStep(Scene& scene);

// Whether a host takes the error to mean that nothing is at the path.
bool SaysAbsent(const absl::Status& status);
// For a call about a path that is there.
void ExpectNoFalseAbsence(const absl::Status& status, std::string_view step);

// Each of these makes one call, checks what it gives, and gives its status. A
// wrong answer that breaks no narrower rule breaks `rule`.
absl::Status CheckedStat(Scene& scene, const SampleFile& file, Rule rule);
absl::Status CheckedOpen(Scene& scene, const SampleFile& file,
                         std::unique_ptr<Reader>& reader, Rule rule,
                         const ReadHints& hints = {});
absl::Status CheckedRead(Scene& scene, Reader& reader, const SampleFile& file,
                         uint64_t offset, size_t size, Rule rule);

// Expects stat and reading to work before long.
void ExpectInstanceWorks(Scene& scene, const SampleFile& file);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_OUTAGE_READING_H_
