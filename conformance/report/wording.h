// How the reports for people, in text and in HTML, put facts into words.

#ifndef MORTISE_CONFORMANCE_REPORT_WORDING_H_
#define MORTISE_CONFORMANCE_REPORT_WORDING_H_

#include <string>
#include <string_view>
#include <vector>

#include "report/report.h"

namespace mortise::conformance {

// Printable(text), with also the characters that reorder or hide the text
// around them escaped, as \u202e.
std::string Visible(std::string_view text);

// These keep three significant digits: "1.25 ms", "310 MB/s", "0.482".
std::string SecondsInWords(double seconds);
std::string RateInWords(double bytes_per_second);
std::string RatioInWords(double ratio);

// "2027-01-31T12:00:00Z"
std::string DateOf(const Report& report);
// "Debian GNU/Linux 12 (bookworm), Linux 6.1.0, x86_64"
std::string SystemOf(const Machine& machine);
// "2 cores, 15.6 GiB"
std::string ResourcesOf(const Machine& machine);

// "[SCOPE:]NAME=VALUE"
std::string Spelled(const OptionFlag& option);
// The flags that bear on what was checked, each as it would be typed.
std::vector<std::string> FlagsOf(const CheckOptions& options);

std::string PrecisionOf(int factor_bits);
std::string Describe(const CompilerUse& use);
// "7 native, 0 fallback, 1 wrong"
std::string CountCells(const std::vector<OpRow>& rows);

// Says what the figures of --speed include.
std::string MethodOf(const Report& report, const Subject& subject);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_REPORT_WORDING_H_
