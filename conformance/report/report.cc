#include "report/report.h"

#include <algorithm>

#include "base/urls.h"
#include "runner/rerun.h"

namespace mortise::conformance {
namespace {

CheckOptions WithoutSecrets(CheckOptions options,
                            const std::set<std::string>& public_options) {
  for (auto* uris : {&options.roots, &options.spare_buckets}) {
    for (std::string& uri : *uris) uri = BlankUri(uri);
  }
  for (OptionFlag& option : options.setup.options) {
    option.scope = BlankUri(option.scope);
    option.value = public_options.contains(option.name) ? BlankUri(option.value)
                                                        : Cat(kHidden);
  }
  // Only its name is kept, since nobody can tell what in a command is secret.
  for (std::string& hook : options.hooks)
    hook.resize(std::min(hook.size(), hook.find('=')));
  return options;
}

// The cases would then be of two builds, and no hash would stand for them.
Result ChangeOf(const PluginFacts& plugin) {
  return {.subject = plugin.label,
          .name = Cat(plugin.label, "/unchanged"),
          .sentence = "The plugin's file stays as it is while it is checked.",
          .outcome = Outcome::kFail,
          .breach = {std::nullopt, plugin.file, "the file that was loaded",
                     "it has been rewritten, replaced or removed"}};
}

// A wrong kernel may well be a quick one.
void MarkWrongKernels(const std::vector<OpRow>& table, Result& timing) {
  for (Measurement& measured : timing.measurements) {
    const auto row = std::ranges::find(table, measured.name, &OpRow::op);
    if (row == table.end()) continue;
    const auto cell = row->by_dtype.find(measured.dtype);
    if (cell != row->by_dtype.end() && cell->second == Support::kWrong) {
      measured.remark =
          Cat("its results are wrong", measured.remark.empty() ? "" : "; ",
              measured.remark);
    }
  }
}

}  // namespace

int Report::Count(Outcome outcome, std::string_view subject) const {
  return static_cast<int>(
      std::count_if(results.begin(), results.end(), [&](const Result& result) {
        return result.outcome == outcome &&
               (subject.empty() || result.subject == subject);
      }));
}

std::vector<OpRow> Report::OpTable(std::string_view subject) const {
  std::vector<OpRow> rows;
  for (const Result& result : results) {
    if (result.subject == subject && !result.row.op.empty()) {
      rows.push_back(result.row);
    }
  }
  return rows;
}

int Report::FactorBits(std::string_view subject) const {
  for (const Result& result : results) {
    if (result.subject == subject && result.factor_bits != 0) {
      return result.factor_bits;
    }
  }
  return 0;
}

std::optional<CompilerUse> Report::CompilerOf(std::string_view subject) const {
  std::optional<CompilerUse> total;
  for (const Result& result : results) {
    if (result.subject != subject || !result.compiler) continue;
    if (!total) total = CompilerUse{result.compiler->present};
    total->graphs += result.compiler->graphs;
    total->nodes += result.compiler->nodes;
  }
  return total;
}

bool Report::failed() const {
  return std::ranges::any_of(results, &Result::bad);
}

bool Report::is_speed_alone() const {
  return results.empty() &&
         std::ranges::count(timings, Outcome::kPass, &Result::outcome) > 0;
}

std::vector<std::string> Report::Omissions() const {
  const auto any = [&](Subject::Type type) {
    return std::ranges::count(subjects, type, &Subject::type) > 0;
  };
  std::vector<std::string> omissions;
  if (!any(Subject::kStore) && !any(Subject::kDevice) &&
      !any(Subject::kComposite)) {
    omissions.emplace_back("no store or device was checked");
  }
  if (cases_left_out > 0) {
    omissions.push_back(Cat("--filter left out ", cases_left_out,
                            cases_left_out == 1 ? " case" : " cases"));
  }
  if (options.quick && any(Subject::kDevice)) {
    omissions.emplace_back("--quick left out the real sizes of kernels");
  }
  return omissions;
}

bool Report::WasTimed(std::string_view subject) const {
  return std::ranges::count(timings, subject, &Result::subject) > 0;
}

std::vector<Measurement> Report::Measurements(std::string_view subject,
                                              Measurement::Type type) const {
  std::vector<Measurement> found;
  for (const Result& timing : timings) {
    if (timing.subject != subject) continue;
    for (const Measurement& measured : timing.measurements) {
      if (measured.type == type) found.push_back(measured);
    }
  }
  return found;
}

Skips SkipsOf(const std::vector<Result>& results, std::string_view subject) {
  Skips skips;
  for (const Result& result : results) {
    if (result.subject == subject && result.outcome == Outcome::kSkip) {
      skips[result.skip_reason].push_back(&result);
    }
  }
  return skips;
}

void Complete(const CheckOptions& options,
              const std::set<std::string>& public_options, Report& report) {
  for (Result& timing : report.timings) {
    if (timing.bad()) {
      timing.measurements.clear();
      report.results.push_back(timing);
    }
    MarkWrongKernels(report.OpTable(timing.subject), timing);
  }
  for (Result& result : report.results) {
    PrepareForReport(options, public_options, result);
  }
  for (PluginFacts& plugin : report.plugins) {
    if (!HashIfUnchanged(plugin)) report.results.push_back(ChangeOf(plugin));
  }
  report.options = WithoutSecrets(options, public_options);
  report.machine = Machine::Here();
}

}  // namespace mortise::conformance
