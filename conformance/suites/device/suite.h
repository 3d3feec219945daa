// The parts of the suite for hardware devices.

#ifndef MORTISE_CONFORMANCE_SUITES_DEVICE_SUITE_H_
#define MORTISE_CONFORMANCE_SUITES_DEVICE_SUITE_H_

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "suites/device/bench.h"

namespace mortise::conformance {

// One reason for every op, so that a small device's summary stays short.
inline constexpr std::string_view kFallsBack = "the op falls back";

// Adds a case that runs on a bench.
void AddCase(std::vector<Case>& cases, std::string name, Rule rule,
             std::string sentence, std::function<void(Bench&)> run);

void AddMemoryCases(std::vector<Case>& cases);
void AddQueueCases(std::vector<Case>& cases);
void AddPrecisionCases(std::vector<Case>& cases);
void AddKernelCases(std::vector<Case>& cases);
void AddVendorCases(const Subject& subject, std::vector<Case>& cases);
void AddGradientCases(std::vector<Case>& cases);
void AddLargeCase(std::vector<Case>& cases);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_DEVICE_SUITE_H_
