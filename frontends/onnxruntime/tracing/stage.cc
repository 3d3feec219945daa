#include "tracing/stage.h"

#include <algorithm>
#include <set>

#include "mortise/host/model.h"
#include "tracing/failure.h"

namespace mortise::onnx {

// What has been learnt of a stage. It is replaced, and never changed.
struct Stage::Extent {
  size_t end = 0;
  std::vector<Slot> inputs{};   // What it reads from earlier stages.
  std::vector<Slot> outputs{};  // What it leaves for later ones.
  std::set<Slot> demanded{};    // The inputs whose contents have been demanded.
  // How many outputs were tensors in the last trace. The host must be told that
  // before a trace starts, so a wrong guess costs another.
  size_t tensor_count = 0;
};

struct Stage::Trace {
  std::optional<Function> function;  // Nothing if every output is known.
  // For each output, its value if that is known. The function gives the rest.
  Values known;
};

// Records ops in the body of a function.
class Stage::Tracer : public Evaluator {
 public:
  // `actual` has the values of the run that needs the trace.
  Tracer(Place trace, const Values& actual, std::set<Slot>& demanded)
      : Evaluator(std::move(trace)), actual_(actual), demanded_(demanded) {}

  // Gives the value that stands for a slot in the trace.
  Value Argument(Slot slot, Tensor traced) {
    Value value(std::move(traced));
    arguments_[value.identity()] = {value, slot};
    return value;
  }

  Tensor TensorOf(const Value& value) override {
    if (!value.known() && !value.is_weight()) return value.tensor();
    auto& [kept, tensor] = constants_[value.identity()];
    if (!kept) {
      tensor = Must(value.known() ? value.known()->CreateOn({}, place())
                                  : Function::Capture(place(), value.tensor()));
      kept = value;
    }
    return tensor;
  }

  bool is_trace() const override { return true; }

 private:
  Array ContentOfTensor(const Value& value) override {
    const auto found = arguments_.find(value.identity());
    if (found == arguments_.end()) throw Cut{};
    const Slot slot = found->second.second;
    demanded_.insert(slot);
    const Value& given = actual_[slot];
    return given.known() ? *given.known() : Target::Read(given.tensor());
  }

  const Values& actual_;
  std::set<Slot>& demanded_;
  // Both are by identity, and hold the value so that no other can take that.
  std::unordered_map<const void*, std::pair<Value, Slot>> arguments_;
  std::unordered_map<const void*, std::pair<Value, Tensor>> constants_;
};

Stage::Stage(const Target& target, const Listing& listing, size_t start)
    : target_(target),
      listing_(listing),
      start_(start),
      extent_(ExtentTo(listing.steps.size())) {}

std::shared_ptr<const Stage::Extent> Stage::ExtentTo(size_t end) const {
  Extent extent{.end = end};
  std::vector<bool> seen(listing_.constants.size());
  seen[0] = true;
  for (size_t i = start_; i < end; ++i) {
    for (const Slot slot : listing_.steps[i].inputs) {
      if (!seen[slot] && !listing_.constants[slot]) {
        extent.inputs.push_back(slot);
      }
      seen[slot] = true;
    }
    for (const Slot slot : listing_.steps[i].outputs) {
      if (slot && listing_.last_reader[slot] >= end) {
        extent.outputs.push_back(slot);
      }
      seen[slot] = true;
    }
  }
  extent.tensor_count = extent.outputs.size();
  return std::make_shared<Extent>(std::move(extent));
}

// A small input of the program is known too, but is data until it is demanded.
bool Stage::IsArgument(Slot slot, const Value& value) const {
  return !value.known() || listing_.IsInput(slot);
}

std::string Stage::KeyOf(const Extent& extent, const Values& slots) const {
  std::string key;
  const auto add = [&](const auto& number) {
    key.append(reinterpret_cast<const char*>(&number), sizeof number);
  };
  add(extent.end);
  for (const Slot slot : extent.inputs) {
    const Value& value = slots[slot];
    add(value.dtype());
    add(value.rank());
    for (const int64_t size : value.shape()) add(size);
    const bool is_argument = IsArgument(slot, value);
    const bool is_demanded = extent.demanded.contains(slot);
    add(is_argument);
    add(is_demanded);
    if (is_argument && !is_demanded) continue;
    key += value.known() ? value.known()->bytes
                         : Target::Read(value.tensor()).bytes;
  }
  return key;
}

std::shared_ptr<const Stage::Trace> Stage::Record(
    std::shared_ptr<const Extent>& extent, const Values& slots) {
  Extent learnt = *extent;
  std::vector<TensorType> types;
  for (const Slot slot : learnt.inputs) {
    if (IsArgument(slot, slots[slot])) types.push_back(slots[slot].type());
  }
  Trace trace;
  size_t reached = start_;
  bool is_cut = false;
  std::optional<Failure> failure;

  const auto body = [&](OpChain& ops, const std::vector<Tensor>& arguments) {
    Tracer tracer(ops.place(), slots, learnt.demanded);
    Values traced = listing_.constants;
    auto argument = arguments.begin();
    for (const Slot slot : learnt.inputs) {
      traced[slot] = IsArgument(slot, slots[slot])
                         ? tracer.Argument(slot, *argument++)
                         : slots[slot];
    }
    std::vector<Tensor> results;
    try {
      for (; reached < learnt.end; ++reached) {
        listing_.steps[reached].Run(tracer, traced);
      }
      for (const Slot slot : learnt.outputs) {
        const Value& value = traced[slot];
        trace.known.push_back(value.known() ? value : Value());
        if (!value.known()) results.push_back(tracer.TensorOf(value));
      }
    } catch (const Cut&) {
      is_cut = true;
      return results;
    } catch (const Failure& thrown) {
      failure = thrown;
    }
    learnt.tensor_count = results.size();
    return results;
  };
  const size_t guess = learnt.tensor_count;
  absl::StatusOr<Function> function =
      Function::Trace({}, target_.host(), "", types, guess, body);

  if (failure) Must(failure->status);
  if (is_cut) {
    extent = ExtentTo(reached);
    return nullptr;
  }
  // The host has refused the inputs, or memory has run out.
  if (reached < learnt.end) Must(function.status());
  const size_t tensor_count = learnt.tensor_count;
  extent = std::make_shared<Extent>(std::move(learnt));
  if (tensor_count > 0) {
    if (tensor_count != guess) return nullptr;
    trace.function = Must(std::move(function));
  }
  target_.CountTrace();
  return std::make_shared<Trace>(std::move(trace));
}

void Stage::CallFunction(const Extent& extent, const Trace& trace,
                         Values& slots) {
  std::vector<Tensor> results;
  if (trace.function) {
    std::vector<Tensor> arguments;
    for (const Slot slot : extent.inputs) {
      if (!IsArgument(slot, slots[slot])) continue;
      arguments.push_back(target_.Admit(slots[slot]));
    }
    results = Must(trace.function->Call({}, target_.place(), arguments));
  }
  auto result = results.begin();
  for (size_t i = 0; i < extent.outputs.size(); ++i) {
    slots[extent.outputs[i]] =
        trace.known[i] ? trace.known[i] : Value(*result++);
  }
}

void Stage::RunAlone(Values& slots) {
  const Step& step = listing_.steps[start_];
  // A program's input is data, which is for the device however small it is.
  for (const Slot slot : step.inputs) {
    if (!step.runs_bodies && listing_.IsInput(slot)) {
      slots[slot] = Value(target_.Admit(slots[slot]));
    }
  }
  EagerEvaluator evaluator(target_);
  step.Run(evaluator, slots);
}

size_t Stage::Run(Values& slots) {
  std::shared_ptr<const Extent> extent;
  {
    const MutexLock lock(mutex_);
    extent = extent_;
  }
  std::shared_ptr<const Trace> trace;
  if (extent->end > start_) trace = Find(KeyOf(*extent, slots));
  if (!trace && extent->end > start_) {
    while (!trace && extent->end > start_) trace = Record(extent, slots);
    if (trace) Keep(KeyOf(*extent, slots), trace);
    // If another thread has learnt something meanwhile, it is learnt again.
    const MutexLock lock(mutex_);
    extent_ = extent;
  }
  if (!trace) {
    RunAlone(slots);
    return start_ + 1;
  }
  CallFunction(*extent, *trace, slots);
  return extent->end;
}

std::shared_ptr<const Stage::Trace> Stage::Find(const std::string& key) {
  const MutexLock lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->second;
}

void Stage::Keep(std::string key, std::shared_ptr<const Trace> trace) {
  Entries
      dropped;  // Released after the lock, since that may wait for a device.
  const MutexLock lock(mutex_);
  if (by_key_.contains(key)) return;
  entries_.emplace_front(std::move(key), std::move(trace));
  by_key_[entries_.front().first] = entries_.begin();
  if (entries_.size() > target_.most_traces()) {
    by_key_.erase(entries_.back().first);
    dropped.splice(dropped.end(), entries_, std::prev(entries_.end()));
  }
}

}  // namespace mortise::onnx
