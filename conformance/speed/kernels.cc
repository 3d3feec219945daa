// How long a device's kernels take, beside those of the bundled cpu plugin.
// Both are driven through their own tables, so no expansion or fallback of the
// host's can stand in for a kernel.

#include <algorithm>
#include <filesystem>
#include <optional>

#include "speed/candidates.h"
#include "speed/loaded_kernel.h"
#include "speed/timings.h"
#include "suites/device/bench.h"
#include "suites/device/examples.h"
#include "suites/device/oracle.h"
#include "suites/device/products.h"
#include "suites/device/vendor_samples.h"

namespace mortise::conformance {
namespace {

// Below this much work, a launch shows little but its fixed cost.
constexpr double kLeastRealWork = 16'384;

// It has a host of its own, so that no flag of the tool's reaches it.
absl::StatusOr<std::unique_ptr<Device>> OpenBundledCpu() {
  MORTISE_ASSIGN_OR_RETURN(const std::filesystem::path reference,
                           FindReference());
  MORTISE_ASSIGN_OR_RETURN(const Host host, Host::Create());
  MORTISE_RETURN_IF_ERROR(
      host.Load((reference.parent_path() / "cpu.so").string()));
  MORTISE_ASSIGN_OR_RETURN(const auto driver, host.CreateDriver({}, "cpu"));
  return driver->Open({}, 0);
}

// How many times as long a launch may take, if it grows from one to the other.
double GrowthOf(const Signature& from, const Signature& to) {
  return std::max(WorkOf(to) / WorkOf(from),
                  MultiplyAdds(to).value_or(0) /
                      std::max(MultiplyAdds(from).value_or(0), 1.0));
}

Trial& Unvalidated(Trial& trial) {
  trial.DoWithoutValidation();
  return trial;
}

// Times one op, a dtype at a time.
class OpTimer {
 public:
  explicit OpTimer(Trial& trial) : trial_(Unvalidated(trial)), bench_(trial) {}

  void Run(const std::string& op, const std::vector<DType>& dtypes,
           absl::FunctionRef<std::vector<Candidate>(DType)> candidates_in) {
    std::vector<Measurement> all;
    for (const DType dtype : dtypes) {
      if (!all.empty() && watch_.seconds() > timeout() / 3) {
        AddRemark(all.back(), "--timeout left no time for further dtypes");
        break;
      }
      std::optional<Measurement> measured = Time(candidates_in(dtype));
      if (!measured) continue;
      measured->name = op;
      measured->dtype = ToString(dtype);
      all.push_back(*std::move(measured));
    }
    if (all.empty()) Skip("the device has no kernel for the op");
    for (const Measurement& measured : all) {
      NoteMeasured(trial_.journal(), measured);
    }
  }

 private:
  struct Choice {
    Example example;
    std::unique_ptr<LoadedKernel> kernel;
    double seconds;  // Of one launch.
  };

  static void AddRemark(Measurement& measured, std::string_view remark) {
    measured.remark += Cat(measured.remark.empty() ? "" : "; ", remark);
  }

  double timeout() const { return trial_.options().timeout_seconds; }

  bool Claims(const Candidate& candidate) {
    trial_.BlameCrashOn(Rule::kPrepare,
                        Cat("prepare of ", Describe(candidate.signature)));
    return bench_.Prepare(candidate.signature) != nullptr;
  }

  // Gives nothing if the device cannot take the candidate, as is its right.
  std::optional<Choice> Try(const Candidate& candidate) {
    if (!Claims(candidate)) return std::nullopt;
    Example example = candidate.draw(trial_.random());
    const std::string step = Describe(candidate.signature);
    trial_.BlameCrashOn(Rule::kReturns, step);
    auto kernel = LoadedKernel::Load(bench_.device(), example);
    if (absl::IsResourceExhausted(kernel.status()) ||
        (candidate.guessed && absl::IsInvalidArgument(kernel.status()))) {
      return std::nullopt;
    }
    Must(kernel.status(), step);
    const double seconds = Must((*kernel)->Launch(1), step);
    return Choice{std::move(example), *std::move(kernel), seconds};
  }

  // Starts from a small sample, and moves to the best one that should be quick
  // enough at the pace seen so far. So a simulator does not run out of time.
  // Sets `too_slow` if that kept it from one that the device claims.
  std::optional<Choice> Choose(const std::vector<Candidate>& candidates,
                               bool& too_slow) {
    std::optional<Choice> choice;
    size_t chosen = 0;
    for (; chosen < candidates.size(); ++chosen) {
      if (candidates[chosen].small && (choice = Try(candidates[chosen]))) break;
    }
    for (size_t next = 0; next < chosen;) {
      const Candidate& candidate = candidates[next++];
      if (choice && choice->seconds * GrowthOf(choice->example.signature,
                                               candidate.signature) >
                        timeout() / 60) {
        too_slow = too_slow || Claims(candidate);
      } else if (std::optional<Choice> better = Try(candidate)) {
        choice = std::move(better);
        chosen = std::exchange(next, 0) - 1;
        too_slow = false;
      }
    }
    return choice;
  }

  std::optional<Measurement> Time(const std::vector<Candidate>& candidates) {
    bool too_slow = false;
    const std::optional<Choice> choice = Choose(candidates, too_slow);
    if (!choice) return std::nullopt;
    const Signature& signature = choice->example.signature;
    const std::string step = Describe(signature);
    trial_.BlameCrashOn(Rule::kReturns, step);
    Measurement measured =
        Must(choice->kernel->Time(PatienceOf(trial_.options())), step);
    measured.what = step;
    if (too_slow) {
      AddRemark(measured, "too slow for a larger size within --timeout");
    } else if (WorkOf(signature) < kLeastRealWork) {
      AddRemark(measured, "only a small size could be timed");
    }
    CompareWithCpu(choice->example, measured);
    return measured;
  }

  // No failure of cpu's is held against the device.
  void CompareWithCpu(const Example& example, Measurement& measured) {
    trial_.BlameCrashOn(Rule::kReturns, Cat(measured.what, ", on cpu"));
    if (!cpu_) cpu_ = OpenBundledCpu();
    if (absl::IsNotFound(cpu_->status())) {
      return AddRemark(measured, "the cpu plugin is not installed");
    }
    const auto time = [&]() -> absl::StatusOr<Measurement> {
      MORTISE_RETURN_IF_ERROR(cpu_->status());
      MORTISE_ASSIGN_OR_RETURN(const auto kernel,
                               LoadedKernel::Load(***cpu_, example));
      return kernel->Time(PatienceOf(trial_.options()));
    }();
    if (time.ok()) {
      measured.cpu_median = time->median;
    } else if (absl::IsUnimplemented(time.status())) {
      AddRemark(measured, "cpu has no such kernel");
    } else {
      AddRemark(measured, Cat("cpu failed: ", Describe(time.status())));
    }
  }

  const Stopwatch watch_;
  Trial& trial_;
  Bench bench_;
  // It is opened when first needed.
  std::optional<absl::StatusOr<std::unique_ptr<Device>>> cpu_;
};

void TimeVendorOp(Trial& trial, const Subject::OwnOp& named) {
  OpTimer timer(trial);
  // The op's shape rule runs in this host.
  const Host host = Must(Host::Create(), "creating a host");
  Must(host.Load(named.library), "loading the plugin for its ops");
  for (const VendorOp& op : ReadVendorOps(named.library)) {
    if (op.standard.name != named.name) continue;
    const std::vector<VendorSample> samples = FindSamples(host, op);
    timer.Run(named.name, AllDTypes(), [&](DType dtype) {
      return CandidatesFor(host, op, samples, dtype);
    });
  }
}

Case OpTiming(const std::string& op, std::function<void(Trial&)> run) {
  return {Cat("op/", op), Rule::kKernelValues,
          Cat("Times ", op, " in each dtype that the device claims."),
          std::move(run)};
}

}  // namespace

std::vector<Case> KernelTimings(const Subject& device) {
  std::vector<Case> cases;
  for (const OpDefinition* op : KernelOps()) {
    cases.push_back(OpTiming(op->name, [op](Trial& trial) {
      OpTimer(trial).Run(op->name, op->dtypes, [&](DType dtype) {
        return CandidatesFor(*op, dtype);
      });
    }));
  }
  for (const Subject::OwnOp& op : device.own_ops) {
    cases.push_back(
        OpTiming(op.name, [op](Trial& trial) { TimeVendorOp(trial, op); }));
  }
  return cases;
}

}  // namespace mortise::conformance
