#include "report/wording.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "base/utf8.h"

namespace mortise::conformance {
namespace {

// Unicode's controls of direction, its separators of lines and paragraphs, and
// its spaces of no width. The joiners stay, since some scripts are spelt with
// them.
bool IsInvisible(uint32_t point) {
  return point == 0x061c || point == 0x200b || point == 0x200e ||
         point == 0x200f || (point >= 0x2028 && point <= 0x202e) ||
         (point >= 0x2060 && point <= 0x206f) || point == 0xfeff;
}

// Each unit is a thousand times the one before, and `value` is in the first.
std::string InUnits(double value, std::span<const char* const> units) {
  size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < units.size(); ++unit) value /= 1000;
  return Cat(RatioInWords(value), " ", units[unit]);
}

std::string ReadAheadOf(const Subject& store, const HostSetup& setup) {
  if (store.capabilities & MORTISE_FS_READS_AHEAD) {
    return "The store reads ahead by itself.";
  }
  if (store.capabilities & MORTISE_FS_LOCAL) {
    return "The store is local, so the host does not read ahead.";
  }
  if (std::ranges::count(setup.options, "host_read_ahead_mib",
                         &OptionFlag::name)) {
    return "The host's read-ahead is as the option host_read_ahead_mib sets "
           "it.";
  }
  return "The host's read-ahead applies, as it does for users; the cases run "
         "without it.";
}

}  // namespace

std::string Visible(std::string_view text) {
  const std::string printable = Printable(text);
  std::string visible;
  for (std::string_view rest = printable; !rest.empty();) {
    const auto [point, length] = FirstCharacter(rest);
    visible += IsInvisible(point) ? absl::StrFormat("\\u%04x", point)
                                  : Cat(rest.substr(0, length));
    rest.remove_prefix(length);
  }
  return visible;
}

std::string SecondsInWords(double seconds) {
  constexpr const char* kUnits[] = {"ns", "µs", "ms", "s"};
  return InUnits(seconds * 1e9, kUnits);
}

std::string RateInWords(double bytes_per_second) {
  constexpr const char* kUnits[] = {"B/s", "kB/s", "MB/s", "GB/s"};
  return InUnits(bytes_per_second, kUnits);
}

std::string RatioInWords(double ratio) {
  int decimals = 0;
  for (double shown = ratio; shown < 99.95 && decimals < 9; shown *= 10) {
    ++decimals;
  }
  return absl::StrFormat("%.*f", decimals, ratio);
}

std::string DateOf(const Report& report) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::FromChrono(report.start),
                          absl::UTCTimeZone());
}

std::string SystemOf(const Machine& machine) {
  return Cat(machine.distribution, machine.distribution.empty() ? "" : ", ",
             machine.system, ", ", machine.architecture);
}

std::string ResourcesOf(const Machine& machine) {
  return Cat(machine.cores, machine.cores == 1 ? " core, " : " cores, ",
             RatioInWords(std::ldexp(machine.memory_bytes, -30)), " GiB");
}

std::string Spelled(const OptionFlag& option) {
  return Cat(option.scope, option.scope.empty() ? "" : ":", option.name, "=",
             option.value);
}

std::vector<std::string> FlagsOf(const CheckOptions& options) {
  std::vector<std::string> flags;
  const auto add = [&](const char* flag, const std::vector<std::string>& all) {
    for (const std::string& value : all) flags.push_back(flag + value);
  };
  add("--root=", options.roots);
  add("--spare-bucket=", options.spare_buckets);
  if (!options.expect.empty()) add("--expect=", {options.expect});
  if (!options.relay.empty()) add("--relay=", {options.relay});
  add("--hook=", options.hooks);
  add("--require=", options.required);
  add("--filter=", options.filters);
  if (options.quick) flags.emplace_back("--quick");
  if (options.large) flags.emplace_back("--large");
  if (options.speed) flags.emplace_back("--speed");
  if (options.setup.isolate) flags.emplace_back("--isolate");
  if (options.timeout_seconds != CheckOptions().timeout_seconds) {
    add("--timeout=", {Cat(options.timeout_seconds)});
  }
  for (const OptionFlag& option : options.setup.options) {
    add("-o ", {Spelled(option)});
  }
  return flags;
}

std::string PrecisionOf(int factor_bits) {
  if (factor_bits == kFloat32Bits) return "full";
  return Cat("float32 products keep ", factor_bits, " bits of each factor",
             factor_bits == Precision::kTf32Bits ? ", as in TF32"
             : factor_bits == 8                  ? ", as in bfloat16"
                                                 : "");
}

std::string Describe(const CompilerUse& use) {
  if (!use.present) return "none";
  if (use.graphs == 0) return "yes, but these cases compiled nothing";
  return Cat("yes; it compiled ", use.graphs, " graphs of ", use.nodes,
             " nodes in all");
}

std::string CountCells(const std::vector<OpRow>& rows) {
  std::map<Support, int> counts = {
      {Support::kNative, 0}, {Support::kFallback, 0}, {Support::kWrong, 0}};
  for (const OpRow& row : rows) {
    for (const auto& [dtype, support] : row.by_dtype) ++counts[support];
  }
  return absl::StrJoin(counts, ", ", [](std::string* text, const auto& count) {
    *text += Cat(count.second, " ", NameOf(count.first));
  });
}

std::string MethodOf(const Report& report, const Subject& subject) {
  const char* isolation = report.options.setup.isolate
                              ? " The plugin ran in a helper process."
                              : "";
  if (subject.type == Subject::kStore) {
    return Cat("Calls go through the host, as a program's do. ",
               ReadAheadOf(subject, report.options.setup), isolation,
               subject.route ? " The traffic passed through the relay." : "");
  }
  if (subject.type == Subject::kComposite) return "";
  return Cat(
      "The median time of one launch of the device's own kernel, after a "
      "warm-up and with the wait for its queue. The ratio is the bundled cpu "
      "plugin's time over the device's: above 1, the device is the faster.",
      isolation);
}

}  // namespace mortise::conformance
