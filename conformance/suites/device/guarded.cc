#include "suites/device/guarded.h"

#include <algorithm>

#include "mortise/sdk/graph.h"

namespace mortise::conformance {
namespace {

// Wider than any vector, and a multiple of any alignment that a kernel may
// want.
constexpr size_t kGuardSize = 256;

Frame Stage(Bench& bench, std::string name, std::string_view content,
            size_t start, const std::string& guard) {
  std::string whole =
      Cat(guard.substr(0, start), content, guard.substr(kGuardSize));
  return {std::move(name), bench.Upload(whole), start, content.size(),
          std::move(whole)};
}

void ExpectUnchanged(const Frame& frame, const std::string& found,
                     std::string_view step) {
  if (found == frame.written) return;
  const int64_t offset =
      std::mismatch(found.begin(), found.end(), frame.written.begin()).first -
      found.begin() - static_cast<int64_t>(frame.start);
  Fail(Cat("the memory of ", frame.name, ", of ", frame.size, " bytes, after ",
           step),
       "nothing written but outputs and scratch memory",
       Cat("a changed byte at offset ", offset));
}

class GuardedLaunch final : private LaunchAllocator {
 public:
  // `foreseen` are the sizes that the kernel is expected to ask for, in order.
  // A callback may only allocate, so their guards must be written beforehand.
  GuardedLaunch(Bench& bench, const Example& example, const Staging& staging,
                const std::vector<std::pair<size_t, size_t>>& foreseen)
      : bench_(bench), staging_(staging), types_(example.signature.outputs) {
    staging_.overwritten.resize(types_.size(), Compiled::kNoInput);
    for (const TensorType& type : types_) {
      const bool apart =
          staging_.overwritten[outputs_.size()] == Compiled::kNoInput;
      outputs_.push_back(IsKnown(type.shape) && apart
                             ? Garbage(StartOf(type.dtype), *ByteSize(type))
                             : Frame{});
    }
    for (const Array& input : example.inputs) AddInput(input);
    for (const auto& [start, size] : foreseen) {
      ready_.push_back(Garbage(start, size));
    }
  }

  Launched Run(Kernel& kernel, std::string_view step) {
    std::vector<Operand> inputs = input_operands_;
    std::vector<Operand> outputs;
    outputs.reserve(outputs_.size());
    for (const Frame& frame : outputs_) outputs.push_back(frame.operand());
    if (staging_.shared_input) inputs[1] = inputs[0];
    Launched launched{kernel.Launch({}, inputs, outputs, *this)};
    launched.status.Update(bench_.device().Synchronize({}));
    launched.asked_for_memory = !asked_.empty();
    Expect(misuse_.empty(), Cat("allocate_output in ", step),
           "one call for each output of unknown size, with a shape that fits",
           misuse_);
    for (const Frame& input : inputs_) ExpectUntouched(bench_, input, step);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      outputs_[i].name = Cat("output ", i);
    }
    if (!launched.status.ok()) {
      InspectAfterFailure(step);
      return launched;
    }
    for (const Frame& frame : scratch_) Inspect(frame, step);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      Expect(outputs_[i].memory != nullptr, Cat("output ", i, " of ", step),
             "a call of allocate_output", "none");
      launched.outputs.push_back({types_[i], Inspect(outputs_[i], step)});
    }
    return launched;
  }

  // The start and size of each piece of memory that the kernel asked for.
  const std::vector<std::pair<size_t, size_t>>& asked() const { return asked_; }

 private:
  size_t SkewOf(DType dtype) const {
    return staging_.unaligned ? dtype.bits / 8 : 0;
  }
  size_t StartOf(DType dtype) const { return kGuardSize + SkewOf(dtype); }

  // The frame of an input that an output overwrites counts as that output's.
  void AddInput(const Array& input) {
    const std::vector<int64_t>& overwritten = staging_.overwritten;
    const int64_t position = std::ssize(input_operands_);
    const size_t output =
        std::ranges::find(overwritten, position) - overwritten.begin();
    const bool taken = output < outputs_.size();
    Frame& frame = taken ? outputs_[output] : inputs_.emplace_back();
    frame = StageInput(bench_, Cat("input ", position), input.bytes,
                       std::max(SkewOf(input.type.dtype),
                                taken ? SkewOf(types_[output].dtype) : 0));
    input_operands_.push_back(frame.operand());
  }

  // Of two kinds, so that neither can pass for the result in every launch. One
  // is NaN, which a kernel that reads its output does not get rid of.
  Frame Garbage(size_t start, size_t size) {
    return Stage(bench_, "a scratch operand",
                 std::string(size, staging_.unaligned ? '\xFF' : '\x7B'), start,
                 Pattern(2 * kGuardSize, size));
  }

  // Gives the operand's bytes, once its guards are found whole.
  std::string Inspect(const Frame& frame, std::string_view step) {
    if (frame.written.empty()) return bench_.Read(frame.operand(), frame.size);
    std::string found = bench_.Read({frame.memory.get()}, frame.written.size());
    std::string content = found.substr(frame.start, frame.size);
    found.replace(frame.start, frame.size, frame.written, frame.start,
                  frame.size);
    ExpectUnchanged(frame, found, step);
    return content;
  }

  // What a failed kernel should have written may be poisoned. If an overwritten
  // input can still be read, its guards must be whole.
  void InspectAfterFailure(std::string_view step) {
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (staging_.overwritten[i] == Compiled::kNoInput) continue;
      char byte = 0;
      const Operand start{outputs_[i].memory.get()};
      if (bench_.device().Read({}, start, {&byte, 1}).ok()) {
        Inspect(outputs_[i], step);
      }
    }
  }

  absl::StatusOr<Frame> Take(const Context& context, size_t start,
                             size_t size) {
    const size_t turn = asked_.size();
    asked_.emplace_back(start, size);
    if (staging_.out_of_memory) {
      return Error(MORTISE_RESOURCE_EXHAUSTED, "the suite denies memory");
    }
    if (turn < ready_.size() && ready_[turn].size == size &&
        ready_[turn].start == start) {
      return std::move(ready_[turn]);
    }
    // With room to spare, so that an overrun lives to meet the guards.
    MORTISE_ASSIGN_OR_RETURN(
        auto memory, bench_.device().Allocate(
                         context, std::max(size, start + size + kGuardSize)));
    return Frame{"a scratch operand", std::move(memory), start, size};
  }

  absl::StatusOr<Operand> AllocateScratch(const Context& context,
                                          uint64_t size) override {
    MORTISE_ASSIGN_OR_RETURN(Frame frame, Take(context, kGuardSize, size));
    return scratch_.emplace_back(std::move(frame)).operand();
  }

  absl::StatusOr<Operand> AllocateOutput(const Context& context, uint64_t index,
                                         const Shape& shape) override {
    const TensorType type{types_[index].dtype, shape};
    if (outputs_[index].memory || !MayBeEqual(type, types_[index])) {
      misuse_ = Cat(ToString(type), " for output ", index, ", which is ",
                    ToString(types_[index]));
      return Error(MORTISE_INVALID_ARGUMENT, misuse_);
    }
    MORTISE_ASSIGN_OR_RETURN(const uint64_t size, ByteSize(type));
    MORTISE_ASSIGN_OR_RETURN(outputs_[index],
                             Take(context, StartOf(type.dtype), size));
    types_[index] = type;
    return outputs_[index].operand();
  }

  Bench& bench_;
  Staging staging_;
  std::vector<TensorType> types_;
  std::vector<Operand> input_operands_;
  std::vector<Frame> inputs_;  // Those that must stay as they are.
  std::vector<Frame> outputs_;
  std::vector<Frame> scratch_;
  std::vector<Frame> ready_;
  std::vector<std::pair<size_t, size_t>> asked_;
  std::string misuse_;
};

}  // namespace

Frame StageInput(Bench& bench, std::string name, std::string_view bytes,
                 size_t skew) {
  // NaN around an input spoils a result that takes in too much.
  return Stage(bench, std::move(name), bytes, kGuardSize + skew,
               std::string(2 * kGuardSize, '\xFF'));
}

void ExpectUntouched(Bench& bench, const Frame& frame, std::string_view step) {
  ExpectUnchanged(frame, bench.Read({frame.memory.get()}, frame.written.size()),
                  step);
}

Launched LaunchGuarded(Bench& bench, Kernel& kernel, const Example& example,
                       const Staging& staging, std::string_view step) {
  GuardedLaunch first(bench, example, staging, {});
  Launched launched = first.Run(kernel, step);
  if (!launched.asked_for_memory || !launched.status.ok()) return launched;
  return GuardedLaunch(bench, example, staging, first.asked())
      .Run(kernel, step);
}

}  // namespace mortise::conformance
