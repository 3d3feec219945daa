// The two sides of a call across the C boundary. InvokeInline and ServeInline
// are Invoke and Serve as templates, for the calls that are made for every op.
// Use those of abi.h for any other call, since they are compiled only once.

#ifndef MORTISE_SDK_INTERNAL_CROSSING_H_
#define MORTISE_SDK_INTERNAL_CROSSING_H_

#include "mortise/sdk/abi.h"

namespace mortise {

// The caller's side of one call. It makes a mortise_call from a Context, and
// collects what the callee says about a failure. It allocates memory only if
// the callee says something. The context must outlive it.
class OutgoingCall {
 public:
  explicit OutgoingCall(const Context& context)
      : context_(context),
        call_{sizeof(mortise_call),
              this,
              context.deadline().time_since_epoch().count(),
              Check,
              SetMessage,
              SetReason,
              AddDetail,
              SetRetryAfter} {}

  ~OutgoingCall() {
    if (failure_) Forget();
  }
  OutgoingCall(const OutgoingCall&) = delete;
  OutgoingCall& operator=(const OutgoingCall&) = delete;

  mortise_call* get() { return &call_; }
  // Combines the code that the callee returned with what it has said.
  [[gnu::cold]] absl::Status ToStatus(mortise_code code);

 private:
  struct Failure;

  [[gnu::cold]] void Forget();
  static Failure& FailureOf(mortise_call* call);
  static mortise_code Check(const mortise_call* call) noexcept;
  static void SetMessage(mortise_call* call, mortise_string text) noexcept;
  static void SetReason(mortise_call* call, int32_t reason) noexcept;
  static void AddDetail(mortise_call* call, mortise_string name,
                        mortise_string value) noexcept;
  static void SetRetryAfter(mortise_call* call, int64_t wait) noexcept;

  const Context& context_;
  mortise_call call_;
  Failure* failure_ = nullptr;
};

// The callee's side. A program may hand the host a call that is NULL, is
// shorter than this build's, or has NULL callbacks (see host.h). The functions
// below accept all of those, and nothing else may look inside such a call.

[[gnu::cold]] Context ContextOfPartial(const mortise_call* call);

inline Context ContextOf(const mortise_call* call) {
  const bool usual =
      call && call->struct_size >= sizeof(mortise_call) && call->check;
  return usual ? Context(call) : ContextOfPartial(call);
}

// A copy of the call's fields, with zero for those that it lacks. Pass `call`
// itself to the callbacks, since it may be a part of something larger.
mortise_call FieldsOf(const mortise_call* call);

// These two pass a failure to the caller through `call`, and give the code to
// return. The second must be called from a catch block.
[[gnu::cold]] mortise_code ReportStatus(mortise_call* call,
                                        const absl::Status& status);
[[gnu::cold]] mortise_code ReportCurrentException(mortise_call* call) noexcept;

template <typename Function>
absl::Status InvokeInline(const Context& context, const Function& function) {
  OutgoingCall call(context);
  const mortise_code code = function(call.get());
  return code == MORTISE_OK ? absl::OkStatus() : call.ToStatus(code);
}

template <typename Function>
mortise_code ServeInline(mortise_call* call,
                         const Function& function) noexcept {
  try {
    const absl::Status status = function(ContextOf(call));
    return status.ok() ? MORTISE_OK : ReportStatus(call, status);
  } catch (...) {
    return ReportCurrentException(call);
  }
}

}  // namespace mortise

#endif  // MORTISE_SDK_INTERNAL_CROSSING_H_
