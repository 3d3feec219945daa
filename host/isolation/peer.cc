#include "isolation/peer.h"

#include <algorithm>

namespace mortise::host {

// It has no default, so that a new verb without a case does not compile.
Stake StakeOf(Verb verb) {
  switch (verb) {
    case Verb::kDescribe:
    case Verb::kCreateFileSystem:
    case Verb::kCreateDriver:
    case Verb::kSetEnvironment:
    case Verb::kLog:
    case Verb::kCount:
    case Verb::kFetchCredentials:
    case Verb::kRelease:
    case Verb::kEnumerate:
    case Verb::kOpenDevice:
      return Stake::kNothing;
      // SendCall gives the stake of the particular operation instead.
    case Verb::kFileCall:
      return Stake::kStore;
    case Verb::kReadAt:
      return StakeOf(kReadAt);
    case Verb::kReadRanges:
      return StakeOf(kReadRanges);
    case Verb::kNext:
      return StakeOf(kNextEntries);
    case Verb::kWrite:
      return StakeOf(kWrite);
    case Verb::kSync:
      return StakeOf(kSync);
    case Verb::kCommit:
      return StakeOf(kCommit);
    case Verb::kAllocate:
    case Verb::kWriteMemory:
    case Verb::kReadMemory:
    case Verb::kCopyMemory:
    case Verb::kPrepare:
    case Verb::kLaunch:
    case Verb::kSynchronize:
    case Verb::kMemoryStats:
    case Verb::kPrecision:
    case Verb::kNewBlob:
    case Verb::kSelect:
    case Verb::kCompile:
    case Verb::kIdentify:
    case Verb::kSave:
    case Verb::kLoad:
    case Verb::kAppendToBlob:
    case Verb::kReadBlob:
      return Stake::kDevice;
  }
  return Stake::kNothing;
}

RemoteObject::~RemoteObject() {
  if (id_ != 0 && peer_->usable())
    Call({}, Verb::kRelease, std::tie()).IgnoreError();
}

// A reply is a status and then, if that is OK, the count of bytes in the window
// and the results.
absl::Status RemoteObject::Send(
    const Context& context, Stake stake, std::string_view message, Bulk* given,
    absl::FunctionRef<void(Decoder&)> read_results) const {
  if (message.size() > kLongestMessage) {
    return Error(MORTISE_RESOURCE_EXHAUSTED,
                 "the arguments of an isolated call may take ", kLongestMessage,
                 " bytes, not ", message.size());
  }
  Bulk none;
  Bulk& bulk = given ? *given : none;
  absl::Status answer;
  absl::Status trip = peer_->RoundTrip(
      context, {message, bulk, hang_timeout_ms_, stake == Stake::kStore},
      [&](std::string_view bytes, std::string_view window) {
        Decoder reply(bytes);
        if (reply(answer); !answer.ok()) return reply.ok_and_done();
        uint64_t count = 0;
        read_results(reply(count));
        if (!reply.ok_and_done() || count < bulk.downloaded ||
            count > std::min(bulk.download.size(), window.size())) {
          return false;
        }
        std::copy(window.begin() + bulk.downloaded, window.begin() + count,
                  bulk.download.data() + bulk.downloaded);
        bulk.downloaded = count;
        return true;
      });
  if (trip.ok()) return answer;
  const bool lost =
      stake == Stake::kDevice && absl::IsUnavailable(trip) && !peer_->usable();
  return lost ? WithReason(std::move(trip), MORTISE_REASON_DEVICE_LOST) : trip;
}

absl::StatusOr<SharedObject> Renewable::Get(
    absl::FunctionRef<absl::StatusOr<SharedObject>()> remake, bool* renewed) {
  // These are declared before the locks, so that they are destroyed after them.
  // Destroying one may call the peer, which must not happen under a lock.
  SharedObject seen;
  SharedObject made;
  {
    const MutexLock lock(mutex_);
    seen = object_;
  }
  if (seen->peer().usable()) return seen;
  MORTISE_ASSIGN_OR_RETURN(made, remake());
  const MutexLock lock(mutex_);
  if (object_ == seen) {
    object_ = made;
    if (renewed) *renewed = true;
  }
  return object_;
}

}  // namespace mortise::host
