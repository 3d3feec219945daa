#include "layers/validate_call.h"

#include <algorithm>
#include <cassert>
#include <list>

#include "base/mutex.h"
#include "internal/crossing.h"

namespace mortise::host {

class Validator {
 public:
  explicit Validator(std::function<void(std::string_view)> report)
      : report_(std::move(report)) {}

  mortise_code Breach(mortise_call* call, Rule rule, std::string_view what) {
    const absl::Status status = Breaks(rule, Error(MORTISE_INTERNAL, what));
    report_(MessageOf(status));
    return ReportStatus(call, status);
  }

  // Gives a fresh record. Records are never freed, so that it is safe to look
  // at one that was released. A released one is used again only after a while.
  validate::Tracked* Take() {
    constexpr size_t kQuarantine = 256;
    const MutexLock lock(mutex_);
    if (released_.size() <= kQuarantine) return &records_.emplace_back();
    validate::Tracked* record = released_.front();
    released_.pop_front();
    std::destroy_at(record);
    return std::construct_at(record);
  }

  void Return(validate::Tracked* record) {
    const MutexLock lock(mutex_);
    released_.push_back(record);
  }

 private:
  std::function<void(std::string_view)> report_;
  ForkSafeMutex mutex_;
  std::list<validate::Tracked> records_ ABSL_GUARDED_BY(mutex_);
  std::list<validate::Tracked*> released_ ABSL_GUARDED_BY(mutex_);
};

namespace {

// A mortise_call that passes everything on to the caller's, and notes whether
// the callee set a message. It has every field, even if the caller's has not.
struct WatchedCall {
  static WatchedCall& Of(const mortise_call* call) {
    return *static_cast<WatchedCall*>(call->self);
  }

  template <auto Slot, typename... Arguments>
  static void Pass(mortise_call* call, Arguments... arguments) {
    mortise_call* caller = Of(call).outer;
    if (const auto set = FieldsOf(caller).*Slot) set(caller, arguments...);
  }

  static mortise_code Check(const mortise_call* call) {
    return Of(call).context.CheckCode();
  }

  static void SetMessage(mortise_call* call, mortise_string message) {
    Of(call).has_message = message.size > 0;
    Pass<&mortise_call::set_message>(call, message);
  }

  explicit WatchedCall(mortise_call* caller)
      : outer(caller),
        context(ContextOf(caller)),
        call{sizeof call,
             this,
             context.deadline().time_since_epoch().count(),
             Check,
             SetMessage,
             Pass<&mortise_call::set_reason, int32_t>,
             Pass<&mortise_call::add_detail, mortise_string, mortise_string>,
             Pass<&mortise_call::set_retry_after, int64_t>} {}

  mortise_call* outer;
  Context context;
  mortise_call call;
  bool has_message = false;
};

}  // namespace

std::shared_ptr<Validator> NewValidator(
    std::function<void(std::string_view)> report) {
  return std::make_shared<Validator>(std::move(report));
}

mortise_code ValidateCall(
    const Validation& validation, std::string_view function, mortise_call* call,
    absl::FunctionRef<mortise_code(mortise_call*)> callee) {
  WatchedCall watched(call);
  const mortise_code code = callee(&watched.call);
  const auto breach = [&](Rule rule, std::string_view what) {
    return validation.validator->Breach(
        call, rule,
        Cat(function, " of ", validation.name, " gave code ", code, what));
  };
  if (code < 0 || code > MORTISE_UNAUTHENTICATED) {
    return breach(Rule::kCodeRange, ", which is none of the seventeen");
  }
  const bool speaks_for_itself = code == MORTISE_OK ||
                                 code == MORTISE_CANCELLED ||
                                 code == MORTISE_DEADLINE_EXCEEDED;
  if (!speaks_for_itself && !watched.has_message) {
    return breach(Rule::kErrorMessage, " with no message");
  }
  return code;
}

namespace validate {

Tracked* Track(std::shared_ptr<const Target> target, void* handle,
               Tracked* parent) {
  Validator* validator = target->validation.validator.get();
  Tracked* tracked = validator->Take();
  tracked->validator = validator;
  tracked->handle = handle;
  if (parent && !target->validation.any_order) {
    tracked->parent = parent;
    ++parent->children;
  }
  tracked->target = std::move(target);
  return tracked;
}

Visit::Visit(mortise_call* call, std::string_view function, void* handle,
             Threads threads)
    : call_(call), function_(function), tracked_(Of(handle)) {
  // Counted before `released` is read, and Release does the reverse, so that
  // of a call and a release that race at least one sees the other.
  const int others = tracked_->calls++;
  counted_ = true;
  if (tracked_->released) {
    Breach(Rule::kReleaseOnce, "was called on a handle that is released");
    return;
  }
  // After a fork the count cannot be trusted, since it may include calls by
  // threads that exist only in the parent.
  if (threads == Threads::kOneAtATime && others > 0 &&
      !tracked_->stamp.inherited()) {
    Breach(Rule::kOneAtATime, "was called during another call on its handle");
    return;
  }
  target_ = tracked_->target;
  refused_ = false;
}

Visit::~Visit() {
  if (counted_) --tracked_->calls;
}

mortise_code Visit::Breach(Rule rule, std::string_view what) const {
  const std::string callee =
      target_ ? Cat(" of ", target_->validation.name) : "";
  return tracked_->validator->Breach(call_, rule,
                                     Cat(function_, callee, " ", what));
}

void Visit::Release(absl::FunctionRef<void(void*)> release) {
  if (refused_) return;
  if (tracked_->children > 0 && !tracked_->stamp.inherited()) {
    Breach(Rule::kReleaseOrder,
           "was called before that of the handle's children");
    return;
  }
  tracked_->released = true;
  if (tracked_->calls > 1 && !tracked_->stamp.inherited()) {
    Breach(Rule::kOneAtATime, "was called during another call on its handle");
    return;
  }
  release(tracked_->handle);
  if (tracked_->parent) --tracked_->parent->children;
  tracked_->target.reset();  // target_ still keeps the validator alive.
  --tracked_->calls;
  counted_ = false;
  tracked_->validator->Return(tracked_);
}

bool GuardIsWhole(const char* guard) {
  return std::all_of(guard, guard + kGuardSize,
                     [](char byte) { return byte == kGuardByte; });
}

GuardedBytes::GuardedBytes(void* data, uint64_t size) : data_(data) {
  constexpr uint64_t kLargest = 256 << 10;
  if (size <= kLargest) copy_.assign(size + kGuardSize, kGuardByte);
}

bool GuardedBytes::Deliver(uint64_t count) const {
  if (copy_.empty()) return true;
  assert(count <= copy_.size() - kGuardSize);
  if (!GuardIsWhole(copy_.data() + copy_.size() - kGuardSize)) return false;
  std::copy_n(copy_.data(), count, static_cast<char*>(data_));
  return true;
}

}  // namespace validate
}  // namespace mortise::host
