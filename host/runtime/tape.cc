#include "runtime/tape.h"

#include <algorithm>

#include "base/mutex.h"
#include "ops/backward.h"

namespace mortise::host {

// The number of a tensor that the tape does not watch.
constexpr size_t kUnwatched = 0;

// One recorded op. Its tensors keep the marks of other tapes, so that those can
// record the gradient's own ops. They have no mark of this tape, which would
// make a cycle.
struct TapeEntry {
  Place place;
  const OpDefinition* definition;
  Op op;
  std::vector<Tensor> inputs{};
  std::vector<Tensor> outputs{};
  std::vector<size_t> input_ids{};
  std::vector<size_t> output_ids{};
};
using TapeEntries = std::vector<std::shared_ptr<const TapeEntry>>;

// The entries of one tape. Marks share ownership of it, so it may outlast the
// tape, but then it is closed and empty. Thread-safe.
class TapeLog {
 public:
  bool open() const { return open_ && !stamp_.inherited(); }
  size_t NewId() { return next_id_++; }
  size_t id_count() const { return next_id_; }

  void Add(std::shared_ptr<const TapeEntry> entry) {
    const MutexLock lock(mutex_);
    if (open_) entries_.push_back(std::move(entry));
  }

  TapeEntries entries() {
    const MutexLock lock(mutex_);
    return entries_;
  }

  void Close() {
    if (!open()) return;
    TapeEntries dropped;
    const MutexLock lock(mutex_);
    open_ = false;
    dropped.swap(entries_);
  }

 private:
  ProcessStamp stamp_;
  std::atomic<bool> open_ = true;
  std::atomic<size_t> next_id_ = kUnwatched + 1;
  Mutex mutex_;
  TapeEntries entries_ ABSL_GUARDED_BY(mutex_);
};

namespace {

size_t IdOn(const TapeLog& tape, const Tensor& tensor) {
  for (const Mark& mark : tensor.get()->marks) {
    if (mark.tape.get() == &tape) return mark.id;
  }
  return kUnwatched;
}

Tensor WithMarks(const Tensor& tensor, std::vector<Mark> marks) {
  const Tensor& plain = Unmarked(tensor);
  if (marks.empty()) return plain;
  Tensor marked = NewTensor(PlaceOf(plain.get()), plain.get()->type);
  marked.get()->base = plain;
  marked.get()->payload = plain.get()->payload;
  marked.get()->marks = std::move(marks);
  return marked;
}

// Gives the tensor's marks from the other tapes that are still recording.
std::vector<Mark> MarksBut(const TapeLog& tape, const Tensor& tensor) {
  std::vector<Mark> marks;
  for (const Mark& mark : tensor.get()->marks) {
    if (mark.tape.get() != &tape && mark.tape->open()) marks.push_back(mark);
  }
  return marks;
}

// Takes a gradient to the place of the tensor that it is for. A tensor that was
// copied to several replicas gets the sum of their gradients.
absl::StatusOr<Tensor> BringHome(const Context& context, Tensor gradient,
                                 const Place& home) {
  Place place = gradient.place();
  if (place == home) return gradient;
  if (place.replica_count() != home.replica_count()) {
    if (home.replica_count() != 1) {
      return Error(MORTISE_UNIMPLEMENTED, "a gradient cannot go from ",
                   place.name(), " to ", home.name());
    }
    MORTISE_ASSIGN_OR_RETURN(gradient,
                             place.Run(context, {"AllReduce"}, {gradient}));
  }
  while (place != home && !place.get()->components.empty()) {
    MORTISE_ASSIGN_OR_RETURN(const auto parts,
                             place.Execute(context, {"Unpack"}, {&gradient, 1},
                                           place.get()->components.size()));
    gradient = parts[0];
    place = gradient.place();
  }
  return place == home ? gradient
                       : home.Run(context, {"Replicate"}, {gradient});
}

// One pass from a target back to the sources.
class Backpropagation {
 public:
  Backpropagation(const Context& context, TapeLog& tape,
                  const std::vector<size_t>& sources)
      : context_(context),
        entries_(tape.entries()),
        gradients_(tape.id_count()),
        is_source_(gradients_.size()) {
    for (const size_t id : sources) is_source_[id] = true;
    leads_to_source_ = is_source_;
    for (const auto& entry : entries_) {
      const bool any =
          std::any_of(entry->input_ids.begin(), entry->input_ids.end(),
                      [&](size_t id) { return leads_to_source_[id]; });
      for (const size_t id : entry->output_ids) {
        if (any && id != kUnwatched) leads_to_source_[id] = true;
      }
    }
  }

  absl::Status Run(size_t target, Tensor weights) {
    if (leads_to_source_[target]) gradients_[target] = std::move(weights);
    for (auto next = entries_.rbegin(); next != entries_.rend(); ++next) {
      const TapeEntry& entry = **next;
      for (size_t output = 0; output < entry.outputs.size(); ++output) {
        const absl::Status status = Step(entry, output);
        if (!status.ok()) {
          return WithPrefix(status, Cat("the gradient of ", entry.op.name));
        }
      }
    }
    return absl::OkStatus();
  }

  // Null for zeros.
  const Tensor& GradientOf(size_t id) const { return gradients_[id]; }

 private:
  absl::Status Step(const TapeEntry& entry, size_t output) {
    const size_t id = entry.output_ids[output];
    const Tensor dy =
        is_source_[id] ? gradients_[id] : std::move(gradients_[id]);
    for (size_t input = 0; dy.get() && input < entry.inputs.size(); ++input) {
      if (!leads_to_source_[entry.input_ids[input]]) continue;
      MORTISE_ASSIGN_OR_RETURN(
          Tensor share,
          RunGradient(context_, entry.place, *entry.definition, entry.op,
                      entry.inputs, entry.outputs, output, dy, input));
      if (!share.get()) continue;
      MORTISE_RETURN_IF_ERROR(Accumulate(entry.inputs[input], std::move(share),
                                         gradients_[entry.input_ids[input]]));
    }
    return absl::OkStatus();
  }

  absl::Status Accumulate(const Tensor& input, Tensor share, Tensor& total) {
    if (!MayBeEqual(share.get()->type, input.get()->type)) {
      return Error(MORTISE_INTERNAL, "it is ", ToString(share.get()->type),
                   " for an input of ", ToString(input.get()->type));
    }
    const Place home = input.place();
    MORTISE_ASSIGN_OR_RETURN(share,
                             BringHome(context_, std::move(share), home));
    if (total.get()) {
      MORTISE_ASSIGN_OR_RETURN(share,
                               home.Run(context_, {"Add"}, {total, share}));
    }
    total = std::move(share);
    return absl::OkStatus();
  }

  const Context& context_;
  const TapeEntries entries_;
  // These three are by the tensor's number.
  std::vector<Tensor> gradients_;
  std::vector<bool> is_source_;
  std::vector<bool> leads_to_source_;
};

absl::Status CheckFloat(std::string_view what, const Tensor& tensor) {
  if (IsFloat(tensor.get()->type.dtype)) return absl::OkStatus();
  return Error(MORTISE_INVALID_ARGUMENT, what, " must be a float, not ",
               ToString(tensor.get()->type));
}

}  // namespace

void Record(mortise_place& place, const OpDefinition& definition, const Op& op,
            const std::vector<Tensor>& inputs, std::span<Tensor> outputs) {
  std::vector<std::shared_ptr<TapeLog>> tapes;
  for (const Tensor& input : inputs) {
    for (const Mark& mark : input.get()->marks) {
      if (mark.tape->open() &&
          !std::count(tapes.begin(), tapes.end(), mark.tape)) {
        tapes.push_back(mark.tape);
      }
    }
  }
  bool any = false;
  for (Tensor& output : outputs) {
    if (!IsFloat(output.get()->type.dtype)) continue;
    any = true;
    std::vector<Mark> marks;
    marks.reserve(tapes.size());
    for (const auto& tape : tapes) marks.push_back({tape, tape->NewId()});
    output = WithMarks(output, std::move(marks));
  }
  if (!any) return;
  for (const auto& tape : tapes) {
    TapeEntry entry{Place::Share(Runtime(), &place), &definition, op};
    entry.inputs.reserve(inputs.size());
    entry.input_ids.reserve(inputs.size());
    for (const Tensor& input : inputs) {
      entry.inputs.push_back(WithMarks(input, MarksBut(*tape, input)));
      entry.input_ids.push_back(IdOn(*tape, input));
    }
    for (const Tensor& output : outputs) {
      entry.outputs.push_back(WithMarks(output, MarksBut(*tape, output)));
      entry.output_ids.push_back(IdOn(*tape, output));
    }
    tape->Add(std::make_shared<TapeEntry>(std::move(entry)));
  }
}

Tape::Tape() : log_(std::make_shared<TapeLog>()) {}

Tape::~Tape() { log_->Close(); }

absl::StatusOr<Tensor> Tape::Watch(const Tensor& tensor) const {
  if (!log_->open()) return InheritedError();
  MORTISE_RETURN_IF_ERROR(CheckFloat("a watched tensor", tensor));
  if (IdOn(*log_, tensor) != kUnwatched) return tensor;
  std::vector<Mark> marks = MarksBut(*log_, tensor);
  marks.push_back({log_, log_->NewId()});
  return WithMarks(tensor, std::move(marks));
}

absl::StatusOr<std::vector<Tensor>> Tape::Gradient(
    const Context& context, const Tensor& target, Tensor weights,
    const std::vector<Tensor>& sources) const {
  if (!log_->open()) return InheritedError();
  MORTISE_RETURN_IF_ERROR(CheckFloat("the target", target));
  std::vector<size_t> ids;
  for (const Tensor& source : sources) {
    if (ids.emplace_back(IdOn(*log_, source)) == kUnwatched) {
      return Error(MORTISE_INVALID_ARGUMENT, "the tape does not watch source ",
                   ids.size() - 1, "; use the tensor that watching gave");
    }
  }
  const auto filled = [&](const Tensor& like, double value) {
    return like.place().Run(context, {"FillLike", {{"value", value}}},
                            {Unmarked(like)});
  };
  if (!weights.get()) {
    MORTISE_ASSIGN_OR_RETURN(weights, filled(target, 1));
  } else if (!MayBeEqual(weights.get()->type, target.get()->type)) {
    return Error(MORTISE_INVALID_ARGUMENT, "the weights are ",
                 ToString(weights.get()->type), " and the target is ",
                 ToString(target.get()->type));
  }
  MORTISE_ASSIGN_OR_RETURN(weights, weights.CopyTo(context, target.place()));

  Backpropagation pass(context, *log_, ids);
  MORTISE_RETURN_IF_ERROR(pass.Run(IdOn(*log_, target), std::move(weights)));
  std::vector<Tensor> gradients;
  for (size_t i = 0; i < sources.size(); ++i) {
    if (gradients.emplace_back(pass.GradientOf(ids[i])).get()) continue;
    MORTISE_ASSIGN_OR_RETURN(gradients.back(), filled(sources[i], 0));
  }
  return gradients;
}

}  // namespace mortise::host
